# `make check` builds the programs, installs into stage/, and has ./run test that installation:
# with the quick suite, or with all tests whose names match TESTS=REGEX.

AUTOMAKE_OPTIONS = subdir-objects -Wno-gnu
AM_CPPFLAGS = -I$(top_srcdir)/src -I$(top_srcdir)/include $(MPI_CPPFLAGS) $(TEST_CPPFLAGS)
AM_CFLAGS = $(WARNINGS) $(SANITIZE) $(ASSERTIONS) -pthread
AM_CXXFLAGS = $(AM_CFLAGS) $(UNITY_WARNINGS)
AM_LDFLAGS = $(MPI_RPATH)
# Optimizing the tests further would only take time.
USER_CXXFLAGS = @CXXFLAGS@
CXXFLAGS = $(USER_CXXFLAGS:-O3=-O1) -g1
LDADD = $(MPI_LIBS) -ldl

if COMPONENT
TEST_CPPFLAGS = -DTEST_COMPONENT
endif

EXTRA_DIST = .clang-tidy gpu/.clang-tidy \
	any_host.sh apps apps.sh abi.sh asan.supp failures.sh gpu.sh hangs.sh hosting.sh hosts launch.sh matrix.sh nics.sh notify notify.sh process.sh profiler.c providers.sh rdma-guest \
	rma/bindings.F90 rma/counters.h rma/memory.h rma/random_type.h rma/test.h report.py run sample.sh slurm.sh slurm-hosts stress.sh stress/stress.h \
	tools.sh traces tsan.supp verbs.sh

check_PROGRAMS = \
	stress/incast stress/lock_fairness stress/mistakes stress/scale stress/soak stress/stray_connection

include abi/Makefile.include
include hangs/Makefile.include
include nic/Makefile.include
include process/Makefile.include
include races/Makefile.include
include rma/Makefile.include

# libfabric loads it from strict/.libs. The run path makes libtool build it shared.
check_LTLIBRARIES = strict/libstrict-fi.la
strict_libstrict_fi_la_CPPFLAGS = -I$(top_srcdir)/src $(FABRIC_CPPFLAGS)
strict_libstrict_fi_la_LDFLAGS = -module -avoid-version -rpath $(libdir)
strict_libstrict_fi_la_LIBADD = $(FABRIC_LIBS) -ldl
strict_libstrict_fi_la_SOURCES = strict/atomics.cc strict/counts.cc strict/counts.h strict/endpoint.cc \
	strict/objects.h strict/profile.cc strict/profile.h strict/provider.cc strict/queue.cc strict/regions.cc strict/wire.cc

include gpu/Makefile.include

if HAVE_CATCH2
check_PROGRAMS += unit/tests
unit_tests_CPPFLAGS = -I$(srcdir) -I$(top_srcdir)/src $(FABRIC_CPPFLAGS)
unit_tests_LDADD = ../libcore.la
unit_sources = unit/arena.cc unit/base.cc unit/dispatcher.cc unit/engine.cc unit/flow.cc unit/fuzz.cc \
	unit/hangs.cc unit/heap.cc unit/host_queue.cc \
	unit/job.h unit/joint_copy.cc unit/kernels.cc unit/keys.cc unit/layouts.cc unit/locks.cc unit/matchers.h \
	unit/origin.cc unit/os.cc unit/pair.h unit/placement.cc unit/races.cc unit/routes.cc unit/scale.cc \
	unit/sync.cc unit/target_array.cc unit/watchdog.cc
unit_tests_SOURCES =
if HAVE_CATCH2_MAIN
unit_tests_LDADD += -lCatch2WithMain
else
unit_tests_SOURCES += unit/main.cc
endif
if UNITY
nodist_unit_tests_SOURCES = unity.cc
else
unit_tests_SOURCES += $(unit_sources)
endif
endif

unity.cc: Makefile ; $(AM_V_GEN)$(INCLUDE_ALL) $(unit_sources) >$@

.PHONY: programs stage stage-sample
# Those that need nothing of Transom's own build: enough to test another installation.
programs: build.sh
	$(MAKE) $(check_LTLIBRARIES) $$(printf '%s\n' $(check_PROGRAMS) | grep -vE 'unit/|refusal')

stage: build.sh $(check_PROGRAMS) $(check_LTLIBRARIES)
	$(AM_V_GEN)$(MAKE) -C .. install-exec-am install-data-am DESTDIR='$(abs_builddir)/stage' >stage.log

# Only the programs that sample.sh names.
stage-sample:
	$(MAKE) stage check_PROGRAMS="$$(for program in $(check_PROGRAMS); do \
	  if test $$program = unit/tests || grep -qw $${program##*/} $(srcdir)/sample.sh; then printf '%s ' $$program; fi; done)"

check-local: stage
	TEST_SUITE=$$(test -n "$$TESTS" || echo quick) $(srcdir)/run '$(abs_top_builddir)' "$$TESTS"

clean-local:
	rm -rf stage stage.log scratch scratch-* unity.cc ze_tables.c
