ACLOCAL_AMFLAGS = -I m4
SUBDIRS = . test

AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/src -I$(srcdir)/include
AM_CFLAGS = $(WARNINGS) $(SANITIZE) $(ASSERTIONS) -pthread -fvisibility=hidden
AM_CXXFLAGS = $(AM_CFLAGS) $(UNITY_WARNINGS) -fvisibility-inlines-hidden $(INLINING)

include_HEADERS = include/transom.h
pkgdata_DATA = modulefile
EXTRA_DIST = .clang-format .clang-tidy src/host/shim/.clang-tidy autogen.sh CONTRIBUTING.md README.md contrib \
	docs examples

# Only src/fabric is given the headers of libfabric and hwloc, only src/host those of MPI and PMIx, and
# only one file those of CUDA.
noinst_LTLIBRARIES = libbase.la libfabricwrap.la libnocuda.la libcore.la libhost.la

libcore_la_LIBADD = $(VENDOR) libfabricwrap.la libbase.la -ldl

# The folders add to these.
base_sources =
fabric_sources =
core_sources =
host_sources =

FOLDERS = -DTRANSOM_BINDIR='"$(bindir)"' -DTRANSOM_LIBDIR='"$(libdir)"'

include src/base/Makefile.include
include src/os/Makefile.include
include src/telemetry/Makefile.include
include src/datatype/Makefile.include
include src/fabric/Makefile.include
include src/mr/Makefile.include
include src/progress/Makefile.include
include src/osc/Makefile.include
include src/host/Makefile.include
include src/tools/Makefile.include

if UNITY
nodist_libbase_la_SOURCES = unity-base.cc
nodist_libfabricwrap_la_SOURCES = unity-fabric.cc
nodist_libcore_la_SOURCES = unity-core.cc
nodist_libhost_la_SOURCES = unity-host.cc
else
libbase_la_SOURCES = $(base_sources)
libfabricwrap_la_SOURCES = $(fabric_sources)
libcore_la_SOURCES = $(core_sources)
libhost_la_SOURCES = $(host_sources)
endif

unity-base.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(base_sources) >$@
unity-fabric.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(fabric_sources) >$@
unity-core.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(core_sources) >$@
unity-host.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(host_sources) >$@
CLEANFILES = unity-*.cc
