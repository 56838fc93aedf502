ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/src -I$(srcdir)/include
AM_CFLAGS = $(WARNINGS) -pthread -fvisibility=hidden
AM_CXXFLAGS = $(AM_CFLAGS) -fvisibility-inlines-hidden

include_HEADERS = include/transom.h
EXTRA_DIST = autogen.sh README.md contrib docs examples

# Only src/fabric is given libfabric's headers, and only src/host those of MPI and PMIx.
noinst_LTLIBRARIES = libbase.la libfabricwrap.la libcore.la libhost.la

libbase_la_SOURCES = \
	src/base/bytes.h src/base/clock.h src/base/counters.cc src/base/counters.h src/base/error.cc \
	src/base/error.h src/base/log.cc src/base/log.h src/base/random.cc src/base/random.h \
	src/base/settings.cc src/base/settings.h src/base/slot_table.h src/base/text.h

libfabricwrap_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CPPFLAGS)
libfabricwrap_la_SOURCES = \
	src/fabric/contexts.cc src/fabric/contexts.h src/fabric/endpoint.cc src/fabric/endpoint.h \
	src/fabric/library.cc src/fabric/library.h src/fabric/provider.cc src/fabric/provider.h \
	src/fabric/region.h src/fabric/types.h

libcore_la_LIBADD = libfabricwrap.la libbase.la -ldl
libcore_la_SOURCES = \
	src/mr/arena.cc src/mr/arena.h src/mr/key.cc src/mr/key.h src/mr/mapping.cc src/mr/mapping.h \
	src/mr/neighbour.cc src/mr/neighbour.h src/mr/registry.cc src/mr/registry.h \
	src/progress/credits.h src/progress/engine.cc src/progress/engine.h src/progress/frame.h \
	src/progress/mailbox.cc src/progress/mailbox.h src/progress/network.cc src/progress/network.h \
	src/progress/node.cc src/progress/node.h src/progress/peer.h src/progress/ring.cc \
	src/progress/ring.h src/progress/streams.cc src/progress/streams.h src/progress/thread.cc \
	src/progress/thread.h src/progress/wait.cc src/progress/wait.h src/progress/wire.h \
	src/osc/accumulate.cc src/osc/accumulate.h src/osc/active.cc src/osc/attachments.cc \
	src/osc/attachments.h src/osc/cursor.cc src/osc/cursor.h src/osc/decoder.cc src/osc/decoder.h \
	src/osc/element.h src/osc/executor.cc src/osc/executor.h src/osc/exposure.h src/osc/host.h \
	src/osc/kernels.cc src/osc/kernels.h src/osc/layout.cc src/osc/layout.h src/osc/locks.h \
	src/osc/memory.cc src/osc/memory.h src/osc/operations.cc src/osc/passive.cc \
	src/osc/provider_atomics.cc src/osc/provider_atomics.h src/osc/records.h src/osc/request.cc \
	src/osc/request.h src/osc/route_atomics.cc src/osc/route_bulk.cc src/osc/route_frames.cc \
	src/osc/route_mapped.cc src/osc/routes.cc src/osc/routes.h src/osc/runtime.cc src/osc/runtime.h \
	src/osc/tables.h src/osc/target.cc src/osc/target.h src/osc/team.cc src/osc/team.h src/osc/window.cc \
	src/osc/window.h

libhost_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(PMIX_CPPFLAGS)
libhost_la_LIBADD = libcore.la $(MPI_LIBS)
libhost_la_SOURCES = \
	src/host/basic_types.cc src/host/basic_types.h src/host/contents.cc src/host/contents.h \
	src/host/datatypes.cc src/host/datatypes.h src/host/errors.cc src/host/errors.h src/host/hints.cc \
	src/host/hints.h src/host/pmix.cc src/host/pmix.h src/host/process.cc src/host/process.h \
	src/host/requests.cc src/host/requests.h src/host/window.cc src/host/window.h

# Never unloaded: the host keeps our attribute callbacks.
HOST_LDFLAGS = -Wl,-z,defs -Wl,-z,nodelete

pkglib_LTLIBRARIES = mca_osc_transom.la
mca_osc_transom_la_CPPFLAGS = $(libhost_la_CPPFLAGS) -include config.h
mca_osc_transom_la_LDFLAGS = -module -avoid-version $(HOST_LDFLAGS)
mca_osc_transom_la_LIBADD = libhost.la
mca_osc_transom_la_SOURCES = \
	src/host/ompi/bridge.h src/host/ompi/calls.cc src/host/ompi/component.c src/host/ompi/lifecycle.cc

bin_PROGRAMS = transom-run
transom_run_CPPFLAGS = $(AM_CPPFLAGS) -include config.h -DTRANSOM_BINDIR='"$(bindir)"' -DTRANSOM_LIBDIR='"$(libdir)"'
transom_run_LDADD = libbase.la
transom_run_SOURCES = src/tools/run.cc
