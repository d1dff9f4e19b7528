"""Posts the JSON object to an http:// or https:// URL. A 2xx answer means that it took the message."""

import msgspec
import requests

from notifications.failures import DeliveryError
from notifications.records import Record


def send(target: str, message: Record, timeout: float) -> str:
    headers = {"Content-Type": "application/json", "Idempotency-Key": message.idempotency_key}
    body = msgspec.json.encode(message)
    # The library's own errors quote the URL, so each gets a sentence of ours.
    try:
        # A redirect would be followed with a GET, which drops the message. With `stream`, the answer is not read.
        reply = requests.post(
            target.strip(), body, headers=headers, timeout=timeout, allow_redirects=False, stream=True
        )
    except requests.exceptions.SSLError:
        raise DeliveryError("The TLS connection failed. The webhook's certificate may not be trusted.") from None
    except requests.Timeout:
        raise DeliveryError(f"The webhook gave no answer within {timeout} s.") from None
    except requests.ConnectionError:
        raise DeliveryError("The connection to the webhook could not be made, or was closed early.") from None
    except ValueError:
        raise DeliveryError("The webhook's URL is not valid.") from None
    reply.close()
    answer = f"The webhook answered {reply.status_code} {reply.reason}."
    if reply.is_redirect:
        raise DeliveryError(f"{answer} Redirects are not followed, so give the final address.")
    if reply.status_code >= 300:
        raise DeliveryError(answer)
    return answer
