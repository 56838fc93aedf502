ACLOCAL_AMFLAGS = -I m4
SUBDIRS = . test

AM_CPPFLAGS = -I$(srcdir)/src -I$(srcdir)/include
AM_CFLAGS = $(WARNINGS) $(SANITIZE) $(ASSERTIONS) -pthread -fvisibility=hidden
AM_CXXFLAGS = $(AM_CFLAGS) -fvisibility-inlines-hidden

include_HEADERS = include/transom.h
pkgdata_DATA = modulefile
EXTRA_DIST = .clang-format .clang-tidy src/host/shim/.clang-tidy autogen.sh CONTRIBUTING.md README.md contrib \
	docs examples

# Only src/fabric is given the headers of libfabric and hwloc, only src/host those of MPI and PMIx, and
# only one file those of CUDA.
noinst_LTLIBRARIES = libbase.la libfabricwrap.la libnocuda.la libcore.la libhost.la

libcore_la_LIBADD = $(VENDOR) libfabricwrap.la libbase.la -ldl
libcore_la_SOURCES =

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
