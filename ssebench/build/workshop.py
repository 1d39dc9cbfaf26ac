"""Does the builds: fetch the inputs, bake with no network, and read the results into the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ssebench.build.canonical import SavedImages, canonical_image
from ssebench.build.context import write_context
from ssebench.build.lock import LockedInput
from ssebench.build.plugins import docker_with
from ssebench.build.references import mount_points
from ssebench.build.spec import Spec
from ssebench.engine import images
from ssebench.engine.bake import Target, bake
from ssebench.store import Image
from ssebench.store.image import BUILD_REPOSITORY, EPOCH

if TYPE_CHECKING:
    from ssebench.build.builder import Builder


@dataclass(frozen=True)
class Job:
    spec: Spec
    inputs: Mapping[str, LockedInput]
    parents: Mapping[str, Image]
    """By the reference that the Dockerfile uses."""


def build_all(builder: "Builder", jobs: Sequence[Job], *, cache: bool) -> list[Image]:
    """Build `jobs` side by side. The images' blobs are then in the store, but not yet in its index."""
    store, engine, progress = builder.store, builder.engine, builder.progress
    engine.info()  # Say that there is no engine before anything is downloaded.
    with builder.sources() as sources:
        sources.fetch(
            [
                (job.spec.inputs[name], file)
                for job in jobs
                for name, each in job.inputs.items()
                for file in each.files
            ]
        )
    builder.cache.load([parent for job in jobs for parent in job.parents.values()])
    names = ", ".join(job.spec.name for job in jobs)
    with store.scratch() as scratch:
        # The builder tells contexts apart by their folders' names, and files by size and time alone.
        nonces = [f"{scratch.name}-{number}" for number in range(len(jobs))]
        targets = [
            Target(
                name=job.spec.name,
                context=scratch / nonce,
                tag=f"{BUILD_REPOSITORY}:{store.mark}-{nonce}",
                platform=builder.platform,
                args={"SOURCE_DATE_EPOCH": str(EPOCH), **job.spec.args},
                network=not job.spec.pure,
            )
            for job, nonce in zip(jobs, nonces, strict=True)
        ]
        tags = [target.tag for target in targets]
        try:
            with docker_with("buildx", builder) as client, progress.step(f"Building {names}") as step:
                for job, target in zip(jobs, targets, strict=True):
                    parents = {reference: parent.tag for reference, parent in job.parents.items()}
                    write_context(target.context, job.spec, job.inputs, parents, store)
                bake(client, targets, scratch, cache=cache, on_line=step.detail)
            with progress.step(f"Storing {names}", in_bytes=True) as step:
                with images.saving(engine, tags) as stream:
                    saved = SavedImages(stream, scratch, step)
                return [
                    canonical_image(
                        store,
                        saved,
                        tag,
                        builder.platform,
                        list(job.parents.values()),
                        mount_points(job.spec.dockerfile),
                    )
                    for job, tag in zip(jobs, tags, strict=True)
                ]
        finally:
            images.remove(engine, tags)
