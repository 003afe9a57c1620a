"""Which of a broker's certificates are accepted, and what to do about one that is not."""

import ssl
import time
from datetime import UTC, datetime

# OpenSSL's numbers, for which Python has no names.
NO_CHECK_TIME = 0x200000
NOT_YET_VALID, EXPIRED, WRONG_HOST, WRONG_ADDRESS = 9, 10, 62, 64


class ClockBehind(ssl.SSLError):
    """The certificate is newer than this machine's clock, and the next attempt will allow for that."""


class _PrivateCaSocket(ssl.SSLSocket):
    """A node learns the time only once it has connected, so a certificate from its future must not keep it out.

    OpenSSL can waive only both of a certificate's dates. That is done for one attempt, after a certificate
    from the operator's own CA has shown the clock to be behind, and its expiry is then checked here.
    """

    def do_handshake(self, block: bool = False) -> None:
        self.context.verify_flags &= ~ssl.VerifyFlags(NO_CHECK_TIME)  # This socket has its copy already.
        try:
            super().do_handshake(block)
        except OSError as error:
            self.close()  # paho leaves the socket of a failed handshake open.
            if not isinstance(error, ssl.SSLCertVerificationError) or error.verify_code != NOT_YET_VALID:
                raise
            self.context.verify_flags |= NO_CHECK_TIME
            raise ClockBehind from None
        if ssl.cert_time_to_seconds(str((self.getpeercert() or {})["notAfter"])) < time.time():
            self.close()
            expired = ssl.SSLCertVerificationError()
            expired.verify_code, expired.verify_message = EXPIRED, "certificate has expired"
            raise expired


def client_context(ca: str | None) -> ssl.SSLContext:
    """With no `ca`, it trusts the system's authorities."""
    context = ssl.create_default_context(cadata=ca)
    # From Python 3.13 this is on, and refuses what Mosquitto's own recipe makes: a CA that states no key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if ca:
        context.sslsocket_class = _PrivateCaSocket
    return context


def remedy(error: ssl.SSLCertVerificationError, *, has_ca: bool) -> str:
    clock = f"this machine's clock says {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    if error.verify_code == NOT_YET_VALID:
        return f"{clock}; set it, as with `sudo timedatectl set-ntp true`"
    if error.verify_code == EXPIRED:
        return f"{clock}; if that is right, renew the broker's certificate"
    if error.verify_code in (WRONG_HOST, WRONG_ADDRESS):
        return "connect by the name that the certificate bears, which for our Mosquitto is its --public-host"
    if has_ca:
        return "the broker has another CA now; for a node, get its file again with `airquilt node file`"
    return (
        "add its CA to this machine's authorities; for the nodes' broker, `airquilt serve --broker-ca` takes it, "
        "and for that of devices, `airquilt device broker add --broker-ca`"
    )
