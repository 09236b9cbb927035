import pytest
import torch

from recombine.jobs.job import Job
from recombine.jobs.resolve import Resolver

TASK = {"data": "rooms", "task": "linear", "method": "sem-il", "image_size": 16, "max_rows": 400, "width": 4}


@pytest.mark.parametrize(
    ("edition", "expected"), [(1, (600, 16, 3, 0.1, None)), (2, (1800, 64, 2, 0.3, True))]
)
def test_a_run_of_the_first_edition_keeps_its_defaults_for_numbers(edition, expected):
    settings = Job(*Resolver()(TASK | {"edition": edition})).settings
    names = ("steps", "groups", "generations", "weight_decay", "imitate_norm")
    assert tuple(getattr(settings, name) for name in names) == expected


@pytest.mark.parametrize("after", [True, False])
def test_only_after_the_norm_does_a_teacher_teach_the_code_that_its_task_reads(after):
    job = Job(*Resolver()(TASK | {"imitate_norm": after, "teacher_temperature": 1.0}))
    teacher, batch = job.spec.build().eval(), job.spec.example()
    torch.nn.init.normal_(teacher.bottlenecks[0].norm.running_mean)
    taught = job.spec.method.teach(teacher, job.settings, batch)
    assert torch.allclose(taught, teacher.embed(batch)) == after
