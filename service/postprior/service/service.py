"""One replica with all that its front doors share."""

import logging
import threading
from collections.abc import Mapping

from postprior.errors import Unavailable
from postprior.filter import Filter
from postprior.filter.upkeep import Upkeep
from postprior.monitoring.gauges import Gauges
from postprior.service.access import Authorizer
from postprior.service.intake import Intake
from postprior.service.lanes import Lanes
from postprior.service.options import ServeOptions

log = logging.getLogger(__name__)

_OPEN_RETRY_SECONDS = 1.0


class Service:
    def __init__(self, spam_filter: Filter, access: Authorizer, options: ServeOptions) -> None:
        self.filter, self.access, self.options = spam_filter, access, options
        self.lanes = Lanes(spam_filter.metrics, options.write_queue)
        self.intake = Intake()
        self.upkeep = Upkeep(spam_filter)
        self._closing = threading.Event()
        spam_filter.metrics.registry.register(Gauges(spam_filter, self.upkeep, self.lanes))

    def open(self, options: Mapping[str, object], settings: Mapping[str, object]) -> None:
        """Load the model, for as long as the store takes to come up, and then keep it up."""
        reason = None
        while not self._closing.is_set():
            try:
                self.upkeep.check_risks()
                self.filter.open(options, settings)
            except Unavailable as error:
                self.filter.metrics.store_errors.inc()
                if reason != (reason := str(error)):
                    log.error("cannot load the model yet", extra={"reason": reason})
                self._closing.wait(_OPEN_RETRY_SECONDS)
            else:
                self.upkeep.start()
                return

    def close(self) -> None:
        self._closing.set()
        self.lanes.close()
        self.upkeep.stop()
        self.filter.replica.store.close()
