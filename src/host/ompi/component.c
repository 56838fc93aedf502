/* The MCA component osc/transom: its settings, its start and end, and its windows. */

#include "host/ompi/bridge.h"
/* That header comes first. */

#include <stdlib.h>
#include <string.h>

#include "ompi/attribute/attribute.h"
#include "ompi/info/info.h"
#include "ompi/mca/hook/base/base.h"
#include "ompi/runtime/mpiruntime.h"
#include "ompi/win/win.h"
#include "opal/mca/base/mca_base_var.h"
#include "opal/runtime/opal_progress.h"

/* Above every component that Open MPI ships. */
enum { PRIORITY = 200, MOST_SETTINGS = 64 };

OMPI_MODULE_DECLSPEC extern ompi_osc_base_component_t mca_osc_transom_component;

/* Settings */

static struct variable {
  const char* name;
  char* value;
} variables[MOST_SETTINGS];

static int register_variables(void) {
  struct transom_setting setting;
  for (size_t i = 0; i < MOST_SETTINGS && transom_describe_setting(i, &setting); ++i) {
    variables[i] = (struct variable){setting.name, (char*)setting.value};
    const int index = mca_base_component_var_register(
        &mca_osc_transom_component.osc_version, setting.name, setting.help, MCA_BASE_VAR_TYPE_STRING, NULL, 0,
        MCA_BASE_VAR_FLAG_SETTABLE, OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_ALL_EQ, &variables[i].value);
    if (index < 0) return index;
  }
  transom_register_counters();
  return OMPI_SUCCESS;
}

const char* transom_variable(const char* name) {
  for (size_t i = 0; i < MOST_SETTINGS && variables[i].name != NULL; ++i) {
    if (strcmp(variables[i].name, name) == 0) return variables[i].value;
  }
  return NULL;
}

/* Progress */

void transom_enter_progress_loop(void) { opal_progress_register(transom_progress); }

void transom_drive_host(void) { opal_progress(); }

/* Windows */

const size_t transom_module_offset = offsetof(ompi_win_t, w_osc_module);

void transom_restore_index(MPI_Win win) {
  transom_module_t* module = (transom_module_t*)win->w_osc_module;
  win->w_f_to_c_index = module->hidden_index;
  module->hidden_index = 0;
}

const char* transom_window_name(MPI_Win win) { return win->w_name; }

/* Open MPI would delete the attributes only when the last failed request lets go of the window, and with no
 * module to call.
 */
static void delete_attributes(ompi_win_t* win) {
  if (win->w_keyhash == NULL) return;
  ompi_attr_delete_all(WIN_ATTR, win, win->w_keyhash);
  OBJ_RELEASE(win->w_keyhash);
  win->w_keyhash = NULL;
}

static int free_window(ompi_win_t* win) {
  void* window = transom_window_of(win);
  transom_module_t* module = (transom_module_t*)win->w_osc_module;
  /* MPI_Finalize frees leaked windows, after its own barrier and in no agreed order. */
  const bool finalizing = ompi_mpi_state >= OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT;
  const int code = finalizing ? MPI_SUCCESS : transom_close_window(window);
  if (code != MPI_SUCCESS) {
    /* Our caller drops the info and the Fortran handle even so, but the window must stay usable. */
    OBJ_RETAIN(win->super.s_info);
    module->hidden_index = win->w_f_to_c_index;
    win->w_f_to_c_index = -1;
    return code;
  }
  delete_attributes(win);
  transom_close_info(win);
  transom_destroy_window(window);
  free(module);
  win->w_osc_module = NULL;
  return OMPI_SUCCESS;
}

int transom_serves(MPI_Win win) {
  return win->w_osc_module != NULL && win->w_osc_module->osc_free == free_window;
}

/* Each rank picks its component alone, so the answer must not depend on anything. */
static int query(ompi_win_t* win, void** base, size_t size, int disp_unit, struct ompi_communicator_t* comm,
                 struct opal_info_t* info, int flavor) {
  (void)win, (void)base, (void)size, (void)disp_unit, (void)comm, (void)info, (void)flavor;
  return PRIORITY;
}

static int select_window(ompi_win_t* win, void** base, size_t size, int disp_unit,
                         struct ompi_communicator_t* comm, struct opal_info_t* info, int flavor, int* model) {
  transom_module_t* module = malloc(sizeof *module + transom_window_bytes);
  if (module == NULL) return MPI_ERR_NO_MEM;
  *module = (transom_module_t){.super.osc_free = free_window};
  transom_fill_module(&module->super);
  const int code = transom_open_window(win, base, size, disp_unit, comm, (MPI_Info)info, flavor, module + 1);
  if (code != MPI_SUCCESS) {
    free(module);
    return code;
  }
  win->w_osc_module = &module->super;
  *model = MPI_WIN_UNIFIED;
  transom_open_info(win);
  return OMPI_SUCCESS;
}

/* The component */

static void after_init(int argc, char** argv, int wanted, int* level) {
  (void)argc, (void)argv, (void)wanted, (void)level;
  transom_watch_for_finalize();
  transom_open_requests();
  transom_replace_waits();
  transom_serve_alloc_mem();
}

static ompi_hook_base_component_t hooks = {.hookm_mpi_init_bottom = after_init};

static int initialize(bool progress_threads, bool mpi_threads) {
  (void)progress_threads, (void)mpi_threads;
  transom_check_settings();
  return ompi_hook_base_register_callbacks(&hooks);
}

static int finalize(void) {
  opal_progress_unregister(transom_progress);
  ompi_hook_base_deregister_callbacks(&hooks);
  transom_restore_waits();
  transom_close_requests();
  transom_stop();
  return OMPI_SUCCESS;
}

ompi_osc_base_component_t mca_osc_transom_component = {
    .osc_version = {OMPI_OSC_BASE_VERSION_3_0_0, .mca_component_name = "transom",
                    MCA_BASE_MAKE_VERSION(component, TRANSOM_MAJOR, TRANSOM_MINOR, TRANSOM_PATCH),
                    .mca_register_component_params = register_variables},
    .osc_data = {.param_field = MCA_BASE_METADATA_PARAM_NONE},
    .osc_init = initialize,
    .osc_query = query,
    .osc_select = select_window,
    .osc_finalize = finalize,
};
