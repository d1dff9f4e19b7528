from hashlib import blake2b

import msgspec


def key_of(*parts: object) -> str:
    """Returns a short hash of values that may be too long for an index."""
    return blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()
