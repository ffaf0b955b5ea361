"""A filter with all that its doors share."""

from postprior.filter import Filter
from postprior.filter.upkeep import Upkeep
from postprior.monitoring.gauges import ModelGauges
from postprior.service.access import Authorizer
from postprior.service.intake import Intake
from postprior.service.lanes import Lanes
from postprior.service.options import ServeOptions


class Service:
    def __init__(self, spam_filter: Filter, access: Authorizer, options: ServeOptions) -> None:
        self.filter, self.access, self.options = spam_filter, access, options
        self.lanes = Lanes.in_this_process(spam_filter.metrics, options.write_queue)
        self.intake = Intake(spam_filter.metrics)
        self.upkeep = Upkeep(spam_filter)
        gauges = ModelGauges(lambda: spam_filter.view, spam_filter.clock)
        spam_filter.metrics.registry.register(gauges)

    def close(self) -> None:
        self.lanes.close()
        self.upkeep.stop()
        self.filter.replica.store.close()
