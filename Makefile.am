ACLOCAL_AMFLAGS = -I m4
SUBDIRS = .
if HAVE_MPI
SUBDIRS += test
else
check-local: ; @echo "The tests need an MPI; configure with MPICC." >&2; exit 1
endif

AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/src -I$(srcdir)/include
AM_CFLAGS = $(WARNINGS) $(SANITIZE) $(ASSERTIONS) -pthread -fvisibility=hidden
AM_CXXFLAGS = $(AM_CFLAGS) $(UNITY_WARNINGS) -fvisibility-inlines-hidden $(INLINING)

include_HEADERS = include/transom.h include/transom_notify.f90 include/transom_notify.h
pkgdata_DATA = modulefile modulefile-preload
EXTRA_DIST = .clang-format .clang-tidy src/host/shim/.clang-tidy autogen.sh CONTRIBUTING.md README.md contrib \
	docs examples

# Only src/fabric is given the headers of libfabric and hwloc, only src/host those of PMIx, only the
# component those of an MPI, and only src/mr/gpu those of the GPUs.
noinst_LTLIBRARIES = libbase.la libfabricwrap.la libvendors.la libcore.la libfolders.la

libcore_la_LIBADD = libvendors.la libfabricwrap.la libbase.la -ldl

# The folders add to these.
base_sources =
fabric_sources =
core_sources =
helperdir = $(pkglibdir)
helper_PROGRAMS =

include src/base/Makefile.include
include src/os/Makefile.include
include src/stack/Makefile.include
include src/telemetry/Makefile.include
include src/datatype/Makefile.include
include src/fabric/Makefile.include
include src/mr/Makefile.include
include src/progress/Makefile.include
include src/osc/Makefile.include
include src/host/Makefile.include
include src/races/Makefile.include
include src/tools/Makefile.include

if UNITY
nodist_libbase_la_SOURCES = unity-base.cc
nodist_libfabricwrap_la_SOURCES = unity-fabric.cc
nodist_libcore_la_SOURCES = unity-core.cc
nodist_libvendors_la_SOURCES = unity-vendors.cc
else
libbase_la_SOURCES = $(base_sources)
libfabricwrap_la_SOURCES = $(fabric_sources)
libcore_la_SOURCES = $(core_sources)
libvendors_la_SOURCES = $(vendor_sources)
endif

unity-base.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(base_sources) >$@
unity-fabric.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(fabric_sources) >$@
unity-core.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(core_sources) >$@
unity-vendors.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(vendor_sources) >$@
CLEANFILES = unity-*.cc
