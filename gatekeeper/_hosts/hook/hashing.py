"""A hash for names and comparisons."""

try:
    # This is hashlib's own BLAKE2, but hashlib also loads OpenSSL, which takes a twentieth of the hook's time.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b


def short_hash(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()
