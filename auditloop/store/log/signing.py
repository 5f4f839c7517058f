"""Ed25519 signatures on the log's entries. Keys are in PEM, as OpenSSL writes them."""

import os
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key
from pydantic import BaseModel

from auditloop.core.errors import InputError

KEY_VARIABLE = "AUDITLOOP_SIGNING_KEY"


class Signature(BaseModel):
    """Both are in hexadecimal."""

    public_key: str
    value: str

    def is_of(self, sha256: str) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.public_key))
            key.verify(bytes.fromhex(self.value), sha256.encode())
        except (InvalidSignature, ValueError):
            return False
        return True


def signing_key() -> Ed25519PrivateKey | None:
    """That of the environment, if it has one."""
    pem = os.environ.get(KEY_VARIABLE)
    if pem is None:
        return None
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = load_pem_private_key(pem.encode(), password=None)
        if isinstance(key, Ed25519PrivateKey):
            return key
    raise InputError(
        f"{KEY_VARIABLE} must hold the text of an Ed25519 private key in PEM, with no password. "
        "To make one: openssl genpkey -algorithm ed25519"
    )


def sign(sha256: str) -> Signature | None:
    """None if the environment has no key."""
    key = signing_key()
    if key is None:
        return None
    public_key = key.public_key().public_bytes_raw()
    value = key.sign(sha256.encode())
    return Signature(public_key=public_key.hex(), value=value.hex())


def read_public_key(file: Path) -> str:
    """In hexadecimal, as a signature names it."""
    try:
        pem = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the public key {file}: {error.strerror}.") from None
    with suppress(ValueError, UnsupportedAlgorithm):
        key = load_pem_public_key(pem)
        if isinstance(key, Ed25519PublicKey):
            return key.public_bytes_raw().hex()
    raise InputError(f"{file} is not an Ed25519 public key in PEM. To make one: openssl pkey -in PRIVATE_KEY -pubout")
