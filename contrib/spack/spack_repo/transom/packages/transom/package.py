"""For Spack 1.0 or later. See docs/admin.md."""

import os
from typing import List

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *


class Transom(AutotoolsPackage):
    """One-sided MPI communication over libfabric, for unchanged programs on any MPI."""

    url = f"file://{os.getcwd()}/transom-0.1.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("0.1.0")

    variant("component", default=False, description="Build the osc component for Open MPI 4.1 too")
    variant("cuda", default=False, description="Serve CUDA memory")
    variant("level_zero", default=False, description="Serve Level Zero memory")
    variant("rocm", default=False, description="Serve ROCm memory")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    for tool in ("autoconf", "automake", "libtool", "m4", "pkgconfig"):
        depends_on(tool, type="build")

    depends_on("elfutils")

    # Only their headers: at run time, Transom takes the host MPI's copies or the system's, which may be as old.
    depends_on("hwloc", type="build")
    depends_on("libfabric@1.17", type="build")
    depends_on("pmix", type="build")
    depends_on("cuda@12:", type="build", when="+cuda")
    depends_on("oneapi-level-zero", type="build", when="+level_zero")
    depends_on("hsa-rocr-dev@5:", type="build", when="+rocm")

    # Spack installs Open MPI without the headers that a component needs, so this must be an external one.
    depends_on("openmpi@4.1", when="+component")

    conflicts("%gcc@:10", msg="Transom needs C++20")
    requires("platform=linux")

    def configure_args(self) -> List[str]:
        spec = self.spec
        return [
            f"MPICC={spec['openmpi'].prefix.bin.mpicc}" if spec.satisfies("+component") else "--without-mpi",
            f"--with-cuda={spec['cuda'].prefix}" if spec.satisfies("+cuda") else "--without-cuda",
            f"--with-level-zero={spec['oneapi-level-zero'].prefix if spec.satisfies('+level_zero') else 'no'}",
            f"--with-rocm={spec['hsa-rocr-dev'].prefix if spec.satisfies('+rocm') else 'no'}",
        ]
