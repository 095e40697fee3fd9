"""All the software that the tests need, and the command that installs it."""

import shutil
import sys

import applications

from support.software import CHROMIUM, Conda, Program, PyPI, Unpacked, install

PROGRAMS = (
    CHROMIUM,
    Program("cc", "gcc", "libc6-dev"),
    Program("node", "nodejs", "npm"),
    Program("wget", "wget"),
    Conda("initdb", "postgresql=17")
    if shutil.which("micromamba")
    else Program("initdb", "postgresql"),
    Unpacked("pgbouncer", "pgbouncer", libraries=["libc-ares2", "libevent-2.1-7"]),
    Unpacked("tinyproxy", "tinyproxy-bin"),
    Unpacked("microsocks", "microsocks"),
    Unpacked("lighttpd", "lighttpd", libraries=["libnettle8", "libpcre2-8-0", "libxxhash0"]),
    Conda("minio", "minio-server"),
    Conda("python3.15", "python=3.15"),
    Conda("docker-compose", "docker-compose"),
    Unpacked("promtool", "prometheus"),
    Unpacked("clickhouse-server", "clickhouse-server", libraries=["clickhouse-common"]),
    # With a newer authlib, this provider answers 500.
    PyPI("oidc-provider-mock", "oidc-provider-mock==0.3.4", "authlib==1.6.5"),
)


def main(names):
    """Installs the programs and applications with these names, or all if there are none."""
    needs = {program.name: [program] for program in PROGRAMS}
    needs |= {name: application.needs for name, application in applications.every().items()}
    if unknown := [name for name in names if name not in needs]:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(needs)}.")
    wanted = {
        requirement.name: requirement for name in names or needs for requirement in needs[name]
    }
    for name, cause in install(wanted.values()).items():
        print(f"{name} is not installed, so its tests will not run: {cause}")


if __name__ == "__main__":
    main(sys.argv[1:])
