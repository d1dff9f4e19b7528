"""How long jobs usually take. `operations.usual` learns it. These take no principal, since workers ask too."""

import msgspec

from orchestration import language
from orchestration.forecast.usual import Samples, usual_of
from orchestration.models import UsualTimes

read_samples = msgspec.json.Decoder(Samples).decode


def usual_seconds(workflow_id: int, name: str, job: language.Job) -> float | None:
    """Returns the median of the job's last successes, or else its `usually`."""
    stored = UsualTimes.objects.filter(workflow_id=workflow_id).values_list("samples", flat=True).first()
    return usual_of(read_samples(stored)).seconds.get(name, job.usually) if stored else job.usually
