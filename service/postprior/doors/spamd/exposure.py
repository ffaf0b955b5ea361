"""The spamd protocol has no authentication, so who can reach its port is all that guards it."""

from postprior.errors import Invalid
from postprior.service.access import ROLES, Role, is_loopback
from postprior.service.options import ServeOptions


def check_exposure(options: ServeOptions, open_role: Role | None) -> None:
    """Raises `Invalid` if the port would give other machines more than `open_role` does."""
    host = options.spamd_host or options.host
    if options.spamd_port is None or is_loopback(host):
        return
    needed: Role = "feedback" if options.spamd_allow_tell else "score"
    if open_role is None or ROLES.index(open_role) < ROLES.index(needed):
        raise Invalid(
            f"refusing to serve the spamd protocol on {host}, since it takes no tokens: keep it "
            f"local with --spamd-host 127.0.0.1, or open it to all with --open-role {needed}"
        )
