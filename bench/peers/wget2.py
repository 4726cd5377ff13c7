"""wget2, a crawler in C with a thread for each connection. It saves each page as a file."""

from pathlib import Path

from bench.peers import CONNECTIONS

BROKEN_LINK = 8  # its exit status once any page has answered with an error

_FLAGS = (
    "--no-config",
    "--quiet",
    "--recursive",
    "--level=0",  # no limit
    "--no-span-hosts",  # the manuals link to other sites
    f"--max-threads={CONNECTIONS}",
    "--compression=gzip",
    # The others follow only <a>.
    "--ignore-tags=img,link,script,object,form,iframe",
    # These would ask other hosts about the certificate, or write to the user's home.
    "--no-ocsp",
    "--no-hsts",
    "--no-hpkp",
    "--no-tls-resume",
)


def command(seed: str, folder: str, ca_file: Path | None) -> list[str]:
    trust = [f"--ca-certificate={ca_file}"] if ca_file else []
    return ["wget2", *_FLAGS, *trust, f"--directory-prefix={folder}", seed]
