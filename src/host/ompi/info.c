/* Makes a window's hints show in MPI_Win_get_info, and follow MPI_Win_set_info.
 *
 * Open MPI's own way takes 7 KiB for each window. So all windows use one table of subscriptions, which Open
 * MPI only reads, and those with equal hints use one info object until a hint is set. */

#include "host/ompi/bridge.h"
/* That header comes first. */

#include <string.h>

#include "ompi/win/win.h"
#include "opal/threads/mutex.h"
#include "opal/util/info_subscriber.h"

static opal_mutex_t lock = OPAL_MUTEX_STATIC_INIT;
static opal_infosubscriber_t* subscriptions;
static opal_info_t* common;

static void replace_info(opal_infosubscriber_t* win, opal_info_t* info) {
  OBJ_RELEASE(win->s_info);
  win->s_info = info;
}

/* Open MPI calls this before it changes the info object. */
static char* set_hint(opal_infosubscriber_t* win, char* key, char* value) {
  if (win == subscriptions) return NULL;
  if (((opal_object_t*)win->s_info)->obj_reference_count > 1) {
    opal_info_t* copy = OBJ_NEW(opal_info_t);
    opal_info_dup(win->s_info, &copy);
    replace_info(win, copy);
  }
  return (char*)transom_set_hint(transom_window_of((MPI_Win)win), key, value);
}

static void subscribe(void* window) {
  subscriptions = OBJ_NEW(opal_infosubscriber_t);
  subscriptions->s_info = NULL; /* Its constructor does not set it. */
  opal_hash_table_t* table = &subscriptions->s_subscriber_table;
  const char* first = NULL;
  const char* key = NULL;
  opal_list_t* callbacks = NULL;
  transom_hint(window, 0, &first);
  opal_infosubscribe_subscribe(subscriptions, (char*)first, "", set_hint);
  opal_hash_table_get_value_ptr(table, first, strlen(first), (void**)&callbacks);
  /* opal_infosubscribe_subscribe would refuse the longer keys. */
  for (size_t i = 1; transom_hint(window, i, &key) != NULL; ++i) {
    OBJ_RETAIN(callbacks);
    opal_hash_table_set_value_ptr(table, key, strlen(key), callbacks);
  }
}

static bool common_fits(void* window) {
  const char* key = NULL;
  const char* value = NULL;
  char known[OPAL_MAX_INFO_VAL + 1];
  int found = common != NULL;
  for (size_t i = 0; found && (value = transom_hint(window, i, &key)) != NULL; ++i) {
    opal_info_get(common, key, OPAL_MAX_INFO_VAL, known, &found);
    found = strcmp(found ? known : "", value) == 0;
  }
  return found;
}

static void renew_common(void* window) {
  const char* key = NULL;
  const char* value = NULL;
  if (common != NULL) OBJ_RELEASE(common);
  common = OBJ_NEW(opal_info_t);
  for (size_t i = 0; (value = transom_hint(window, i, &key)) != NULL; ++i) {
    if (*value != '\0') opal_info_set(common, key, value);
  }
}

void transom_open_info(MPI_Win win) {
  void* window = transom_window_of(win);
  OPAL_THREAD_LOCK(&lock);
  if (subscriptions == NULL) subscribe(window);
  if (!common_fits(window)) renew_common(window);
  OBJ_RETAIN(common);
  replace_info(&win->super, common);
  OPAL_THREAD_UNLOCK(&lock);
  OBJ_DESTRUCT(&win->super.s_subscriber_table);
  win->super.s_subscriber_table = subscriptions->s_subscriber_table;
}

void transom_close_info(MPI_Win win) {
  replace_info(&win->super, NULL); /* Open MPI would release the info twice. */
  OBJ_CONSTRUCT(&win->super.s_subscriber_table, opal_hash_table_t);
  opal_hash_table_init(&win->super.s_subscriber_table, 1);
}
