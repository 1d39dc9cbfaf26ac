"""`ssebench proxy up|build|down`."""

from argparse import ArgumentParser, Namespace

from ssebench.build import Builder
from ssebench.cli.commands import Handler
from ssebench.cli.display import display
from ssebench.proxy.models import load_models
from ssebench.proxy.stack import Stack
from ssebench.settings import Settings


def _add_rebuild(parser: ArgumentParser) -> None:
    parser.add_argument("--rebuild", action="store_true", help="build the image even if the store has it")


def up(parser: ArgumentParser) -> Handler:
    _add_rebuild(parser)

    def handle(args: Namespace) -> int:
        settings, progress = Settings.load(), display()
        models, builder = load_models(settings), Builder(settings, progress)
        stack = Stack(settings, builder.engine)
        if args.rebuild:
            builder.realise(stack.specs, rebuild=True)
        with stack.running(builder, progress) as proxy:
            print(f"The proxy is up at {proxy.url}, with {len(models)} model(s) to choose from.")
        return 0

    return handle


def build(parser: ArgumentParser) -> Handler:
    _add_rebuild(parser)

    def handle(args: Namespace) -> int:
        settings = Settings.load()
        builder = Builder(settings, display())
        for image in builder.realise(Stack(settings, builder.engine).specs, rebuild=args.rebuild):
            print(image.name, image.id)
        return 0

    return handle


def down(parser: ArgumentParser) -> Handler:
    parser.add_argument("--volumes", action="store_true", help="also remove the ledger of past runs' spend")

    def handle(args: Namespace) -> int:
        settings, progress = Settings.load(), display()
        builder = Builder(settings, progress)
        stack = Stack(settings, builder.engine)
        if (status := stack.status()) and (runs := status.client.open_runs()):
            progress.warn(f"{runs} run(s) in progress lose their model")
        stack.down(builder, args.volumes)
        print(f"The proxy is down, and its ledger is {'removed' if args.volumes else 'kept'}.")
        return 0

    return handle
