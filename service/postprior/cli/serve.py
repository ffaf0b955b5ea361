"""`postprior serve`."""

import argparse
from functools import partial

from pydantic import BaseModel

from postprior.cli.flags import Commands, add_flags, read_changes, read_flags
from postprior.schema.state import ModelSettings
from postprior.service.access import AccessOptions, Authorizer
from postprior.service.options import ServeOptions
from postprior.store import open_store
from postprior.store.options import StoreOptions
from postprior_model.tokens import TokenizerOptions

GROUPS: dict[str, type[BaseModel]] = {
    "this replica": ServeOptions,
    "the store": StoreOptions,
    "access": AccessOptions,
    "stored with the model; those given are put in force on every replica": ModelSettings,
    "fixed when a model is created": TokenizerOptions,
}


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("serve", help="run the service", description="Run one replica.")
    for title, model in GROUPS.items():
        add_flags(parser, model, title)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from postprior.doors.spamd.exposure import check_exposure
    from postprior.filter import Filter
    from postprior.monitoring.logs import configure_logs
    from postprior.processes.server import serve
    from postprior.service.service import Service

    options = read_flags(args, ServeOptions)
    granted = read_flags(args, AccessOptions)
    access = Authorizer(granted, options.host)
    check_exposure(options, granted.open_role)
    chosen, settings = read_changes(args, TokenizerOptions), read_changes(args, ModelSettings)
    configure_logs(options.log_level)
    store = open_store(read_flags(args, StoreOptions))
    service = Service(Filter(store, authserv_id=options.authserv_id), access, options)
    serve(service, partial(service.open, chosen, settings))
    return 0
