"""TLS for providers, from a certificate authority that lives as long as the process."""

import ssl
from pathlib import Path

import trustme


class ThrowawayAuthority:
    def __init__(self, certificate_file: Path) -> None:
        self._authority = trustme.CA()
        self.certificate_file = certificate_file
        with certificate_file.open("xb") as file:
            file.write(self._authority.cert_pem.bytes())

    def server_context(self, *hosts: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert("127.0.0.1", "localhost", *hosts).configure_cert(context)
        return context
