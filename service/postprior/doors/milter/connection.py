"""The milter port. A mail that cannot be scored is accepted unmarked, and counted."""

import time
from collections.abc import Callable
from functools import partial

from postprior.doors.common.connections import Connection, Connections
from postprior.doors.common.errors import Malformed, refusal_of
from postprior.doors.common.headers import forged_copies, verdict_headers
from postprior.doors.common.mail import check_delivery, only_user
from postprior.doors.common.requests import RequestLog
from postprior.doors.milter import replies
from postprior.doors.milter.conversation import Conversation
from postprior.doors.milter.transaction import Transaction
from postprior.errors import Busy, TooLarge, Unavailable
from postprior.monitoring.metrics import Unmarked
from postprior.service.lanes import INLINE_BYTES
from postprior.service.options import ServeOptions
from postprior.service.service import Service

SESSION_SECONDS = 2 * 3600
"""How long a mail server may be silent while it waits for its own client, as in libmilter."""


def milter_protocol(service: Service, connections: Connections) -> Callable[[], Connection]:
    return partial(_MilterConnection, service, RequestLog(service, "milter request"), connections)


def _reason_to_skip(options: ServeOptions, mail: Transaction) -> Unmarked | None:
    if options.milter_skip_authenticated and mail.macros().get(b"{auth_authen}"):
        return "authenticated"
    return "local" if options.milter_skip_local and mail.client.is_local else None


def _verdict(service: Service, agreed: replies.Agreement, mail: Transaction) -> bytes:
    if mail.error:
        raise mail.error
    macros = mail.macros()
    envelope = mail.envelope(macros)
    user = only_user(service, envelope.recipients)
    judgement = check_delivery(service, mail.delivered_copy(macros), envelope, user)
    if judgement.action == "reject":
        return replies.REJECT
    forged = forged_copies(mail.head, shadow=service.options.shadow)
    return replies.accepted(agreed, forged, verdict_headers(judgement))


def _reason_of(error: Exception) -> Unmarked:
    if isinstance(error, Busy | TooLarge):
        return "limit"
    return "loading" if isinstance(error, Unavailable) else "error"


class _MilterConnection(Connection):
    def __init__(self, service: Service, log: RequestLog, connections: Connections) -> None:
        super().__init__(connections)
        self._service, self._log = service, log
        self._conversation, self._held = Conversation(), service.intake.open()
        self._arriving: Transaction | None = None
        """The mail for whose content the client's timeout is running."""
        self._in_task = self._write_paused = False

    def is_idle(self) -> bool:
        return self.finished or not (self._in_task or self._conversation.transaction.has_begun)

    def received(self, data: bytes) -> None:
        try:
            answers, mail = self._conversation.read(data)
        except Malformed as error:
            self._hang_up(error)
            return
        if answers:
            self.transport.write(answers)
        if mail is None:
            self._read_on()
        elif mail.size_bytes <= INLINE_BYTES and not self._conversation.unread:
            self._answer_at_once(mail)
            self._read_on()
        else:
            # A client that sends mails without waiting for answers gets one at each turn.
            self._in_task = True
            self.stop_waiting()
            self.transport.pause_reading()
            self.connections.start(self._answer_in_turn(mail))

    def _read_on(self) -> None:
        conversation = self._conversation
        mail, unread_bytes = conversation.transaction, len(conversation.unread)
        if mail is not self._arriving or mail.error:
            self._held.release()
        if conversation.has_quit or self.input_ended:
            self.finish(more_input=False)
        elif mail.has_content:
            self._hold(mail)
            if mail is not self._arriving:
                self._arriving = mail
                self.wait_for_client(mail.size_bytes + unread_bytes)
        elif conversation.agreed:
            self._arriving = None
            self.wait_for_client(mail.size_bytes + unread_bytes)
            self.deadline += SESSION_SECONDS

    def _hold(self, mail: Transaction) -> None:
        try:
            self._held.grow_to(mail.size_bytes)
        except (Busy, TooLarge) as error:
            mail.give_up(error.with_traceback(None))
            self._held.release()

    def _answer_at_once(self, mail: Transaction) -> None:
        if job := self._begin(mail):
            try:
                self._send(job())
            except Exception as error:
                self._let_through(mail, error)

    async def _answer_in_turn(self, mail: Transaction) -> None:
        self._hold(mail)
        if job := self._begin(mail):
            try:
                self._send(await self._service.lanes.score(mail.size_bytes, job))
            except Exception as error:
                self._let_through(mail, error)
        self._in_task = False
        self._held.release()
        if not self.transport.is_closing():
            if not self._write_paused:
                self.transport.resume_reading()
            self.received(b"")

    def _begin(self, mail: Transaction) -> Callable[[], bytes] | None:
        """The job that gives the mail's reply. A mail that is skipped has been answered."""
        self._started = time.perf_counter()
        self._log.begin()
        if reason := _reason_to_skip(self._service.options, mail):
            self._service.filter.metrics.unmarked[reason,].inc()
            self._log.end("milter", "other", 200, self._started, {"skipped": reason}, routine=True)
            self._write(replies.ACCEPT)
            return None
        assert self._conversation.agreed is not None
        return partial(_verdict, self._service, self._conversation.agreed, mail)

    def _send(self, reply: bytes) -> None:
        self._log.end("milter", "score", 200, self._started, {}, routine=True)
        self._write(reply)

    def _let_through(self, mail: Transaction, error: Exception) -> None:
        """Forged headers go all the same, or they would pass for our verdict."""
        status, reason = refusal_of(error)
        self._log.refused(error, status)
        self._log.end("milter", "score", status, self._started, {"reason": reason}, routine=False)
        self._service.filter.metrics.unmarked[_reason_of(error),].inc()
        assert self._conversation.agreed is not None
        forged = forged_copies(mail.head[:INLINE_BYTES], shadow=self._service.options.shadow)
        self._write(replies.accepted(self._conversation.agreed, forged, {}))

    def _write(self, reply: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(reply)

    def _hang_up(self, error: Malformed) -> None:
        """The protocol has no reply for this. The mail server takes its default action."""
        self._log.begin()
        facts = {"reason": str(error)}
        self._log.end("milter", "other", 400, time.perf_counter(), facts, routine=False)
        self.finish(more_input=False)

    def pause_writing(self) -> None:
        self._write_paused = True
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        self._write_paused = False
        if not self._in_task:
            self.transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if not self._in_task:  # Otherwise the task still holds the mail.
            self._held.release()
