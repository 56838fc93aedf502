ACLOCAL_AMFLAGS = -I m4
SUBDIRS = . test

AM_CPPFLAGS = -I$(srcdir)/src -I$(srcdir)/include
AM_CFLAGS = $(WARNINGS) $(SANITIZE) -pthread -fvisibility=hidden
AM_CXXFLAGS = $(AM_CFLAGS) -fvisibility-inlines-hidden

include_HEADERS = include/transom.h
pkgdata_DATA = modulefile
EXTRA_DIST = .clang-format .clang-tidy src/host/shim/.clang-tidy autogen.sh CONTRIBUTING.md README.md contrib \
	docs examples

# Only src/fabric is given the headers of libfabric and hwloc, only src/host those of MPI and PMIx, and
# only one file those of CUDA.
noinst_LTLIBRARIES = libbase.la libfabricwrap.la libnocuda.la libcore.la libhost.la

libbase_la_SOURCES = \
	src/base/bytes.h src/base/clock.h src/base/counters.cc src/base/counters.h src/base/error.cc \
	src/base/error.h src/base/installation.h src/base/log.cc src/base/log.h src/base/misspelling.cc \
	src/base/misspelling.h src/base/random.cc src/base/random.h src/base/rank_list.h src/base/route.h \
	src/base/settings.cc src/base/settings.h src/base/shared_library.h src/base/slot_table.h \
	src/base/statistics.cc src/base/statistics.h src/base/text.h src/base/trace.cc src/base/trace.h \
	src/base/trace_format.h

libfabricwrap_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CPPFLAGS) $(HWLOC_CPPFLAGS)
libfabricwrap_la_SOURCES = \
	src/fabric/contexts.cc src/fabric/contexts.h src/fabric/domain.cc src/fabric/domain.h \
	src/fabric/endpoint.cc src/fabric/endpoint.h src/fabric/interfaces.cc src/fabric/interfaces.h \
	src/fabric/library.cc src/fabric/library.h src/fabric/provider.cc src/fabric/provider.h \
	src/fabric/region.h src/fabric/topology.cc src/fabric/topology.h src/fabric/types.h

libnocuda_la_SOURCES = src/mr/cuda_absent.cc
libcuda_driver_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
libcuda_driver_la_SOURCES = src/mr/cuda.cc
if CUDA
noinst_LTLIBRARIES += libcuda_driver.la
VENDOR = libcuda_driver.la
else
VENDOR = libnocuda.la
endif

libcore_la_LIBADD = $(VENDOR) libfabricwrap.la libbase.la -ldl
libcore_la_SOURCES = \
	src/mr/arena.cc src/mr/arena.h src/mr/gpu.h src/mr/gpu_watch.cc src/mr/gpu_watch.h src/mr/key.cc \
	src/mr/key.h src/mr/mapping.cc src/mr/mapping.h src/mr/neighbour.cc src/mr/neighbour.h \
	src/mr/registry.cc src/mr/registry.h \
	src/progress/credits.h src/progress/engine.cc src/progress/engine.h src/progress/frame.h \
	src/progress/lane.cc src/progress/lane.h src/progress/lanes.cc src/progress/lanes.h \
	src/progress/listener.h src/progress/mailbox.cc src/progress/mailbox.h src/progress/network.cc \
	src/progress/network.h src/progress/node.cc src/progress/node.h src/progress/notices.cc \
	src/progress/pacer.h src/progress/peer.h src/progress/ring.cc src/progress/ring.h \
	src/progress/spin_lock.h src/progress/streams.cc src/progress/streams.h src/progress/thread.cc \
	src/progress/thread.h src/progress/transfer.h src/progress/transfers.cc src/progress/watchdog.cc \
	src/progress/watchdog.h src/progress/wire.h \
	src/osc/accumulate.cc src/osc/accumulate.h src/osc/active.cc src/osc/attachments.cc src/osc/attachments.h \
	src/osc/barrier.cc src/osc/block.h src/osc/contact.cc src/osc/cursor.cc src/osc/cursor.h \
	src/osc/decoder.cc src/osc/decoder.h src/osc/diagnosis.cc src/osc/diagnosis.h src/osc/element.h \
	src/osc/executor.cc src/osc/executor.h src/osc/executor_blocks.cc src/osc/executor_gpu.cc \
	src/osc/executor_inquiries.cc src/osc/executor_locks.cc src/osc/exposure.h src/osc/host.h \
	src/osc/import.cc src/osc/import.h src/osc/inquiry.h src/osc/kept_errors.h \
	src/osc/kernels.cc src/osc/kernels.h \
	src/osc/layout.cc src/osc/layout.h src/osc/locks.h src/osc/memory.cc src/osc/memory.h \
	src/osc/operations.cc src/osc/origin.h src/osc/parts.cc src/osc/parts.h src/osc/passive.cc \
	src/osc/provider_atomics.cc src/osc/provider_atomics.h src/osc/proxy_access.h src/osc/records.h \
	src/osc/request.cc src/osc/request.h src/osc/request_id.h \
	src/osc/residence.cc src/osc/residence.h src/osc/roll_call.cc \
	src/osc/roll_call.h src/osc/route_atomics.cc src/osc/route_bulk.cc src/osc/route_frames.cc \
	src/osc/route_gpu.cc src/osc/route_mapped.cc src/osc/routes.cc src/osc/routes.h src/osc/runtime.cc \
	src/osc/runtime.h src/osc/stage.cc src/osc/stage.h src/osc/tables.h src/osc/target.cc src/osc/target.h \
	src/osc/target_table.h src/osc/team.cc src/osc/team.h src/osc/vigil.cc src/osc/vigil.h src/osc/window.cc \
	src/osc/window.h src/osc/witness.cc src/osc/witness.h

libhost_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(PMIX_CPPFLAGS)
libhost_la_LIBADD = libcore.la
libhost_la_SOURCES = \
	src/host/basic_types.cc src/host/basic_types.h src/host/calls.h src/host/contents.cc \
	src/host/contents.h src/host/datatypes.cc src/host/datatypes.h src/host/ending.cc src/host/ending.h \
	src/host/errors.cc src/host/errors.h src/host/hints.cc src/host/hints.h src/host/opal.cc \
	src/host/opal.h src/host/pmix.cc src/host/pmix.h src/host/process.cc src/host/process.h \
	src/host/requests.cc src/host/requests.h src/host/startup.cc src/host/startup.h src/host/window.cc \
	src/host/window.h

FOLDERS = -DTRANSOM_BINDIR='"$(bindir)"' -DTRANSOM_LIBDIR='"$(libdir)"'

# Never unloaded: the host keeps our attribute callbacks.
MODULE_LDFLAGS = -module -avoid-version -Wl,-z,nodelete

if COMPONENT

pkglib_LTLIBRARIES = mca_osc_transom.la
mca_osc_transom_la_CPPFLAGS = $(libhost_la_CPPFLAGS) -include config.h
mca_osc_transom_la_LDFLAGS = $(MODULE_LDFLAGS)
mca_osc_transom_la_LIBADD = libhost.la $(MPI_LIBS)
mca_osc_transom_la_SOURCES = \
	src/host/ompi/bridge.h src/host/ompi/calls.cc src/host/ompi/component.c src/host/ompi/info.c \
	src/host/ompi/lifecycle.cc src/host/ompi/requests.c

else

lib_LTLIBRARIES = libtransom.la
libtransom_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) -include config.h
# Not instrumented: it is preloaded into programs that have no sanitizer, too.
libtransom_la_CFLAGS = $(WARNINGS) -pthread -fvisibility=hidden
libtransom_la_LIBADD = -ldl
libtransom_la_SOURCES = \
	src/host/shim/entries.h src/host/shim/loader.c src/host/shim/loader.h src/host/shim/shim.c

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = transom.pc

# Not linked to an MPI: it takes the one that the program has loaded.
pkglib_LTLIBRARIES = interposer.la
interposer_la_CPPFLAGS = $(libhost_la_CPPFLAGS) $(FOLDERS)
interposer_la_LDFLAGS = $(MODULE_LDFLAGS) -Wl,-z,lazy
interposer_la_LIBADD = libhost.la
interposer_la_SOURCES = src/host/pmpi/calls.cc src/host/pmpi/completion.cc \
	src/host/pmpi/handles.cc src/host/pmpi/handles.h \
	src/host/pmpi/lifecycle.cc src/host/pmpi/module.h src/host/pmpi/requests.cc src/host/pmpi/spawn.cc \
	src/host/pmpi/windows.cc
if MPICH
interposer_la_SOURCES += src/host/pmpi/cvars.cc src/host/pmpi/imports.cc src/host/pmpi/imports.h \
	src/host/pmpi/mpich.cc src/host/pmpi/mpich_progress.cc src/host/pmpi/pvars.cc src/host/pmpi/variables.h
else
interposer_la_SOURCES += src/host/pmpi/openmpi.cc
endif

endif

bin_PROGRAMS = transom-info transom-report transom-run
dist_man_MANS = man/transom-info.1 man/transom-report.1 man/transom-run.1

noinst_LTLIBRARIES += libtools.la
libtools_la_CPPFLAGS = $(AM_CPPFLAGS) -include config.h $(FOLDERS)
libtools_la_SOURCES = src/tools/escape.cc src/tools/escape.h src/tools/table.cc src/tools/table.h \
	src/tools/tool.cc src/tools/tool.h

transom_run_CPPFLAGS = $(AM_CPPFLAGS) -include config.h
transom_run_LDADD = libtools.la libbase.la
transom_run_SOURCES = src/tools/run.cc

# With the MPI's run path, it finds the libfabric that the MPI would load.
transom_info_CPPFLAGS = $(AM_CPPFLAGS) -include config.h
transom_info_LDFLAGS = $(MPI_RPATH)
transom_info_LDADD = libtools.la libcore.la
transom_info_SOURCES = src/tools/info.cc

transom_report_LDADD = libtools.la libbase.la
transom_report_SOURCES = src/tools/report/job.cc src/tools/report/job.h src/tools/report/keys.cc \
	src/tools/report/main.cc src/tools/report/page.cc src/tools/report/summary.cc src/tools/report/summary.h \
	src/tools/report/timeline.cc src/tools/report/views.h

helperdir = $(pkglibdir)
helper_PROGRAMS = check-hosts
check_hosts_CPPFLAGS = $(MPI_CPPFLAGS)
check_hosts_LDFLAGS = $(MPI_RPATH)
check_hosts_LDADD = $(MPI_LIBS)
check_hosts_SOURCES = src/host/check_hosts.c
