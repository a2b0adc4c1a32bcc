"""Takes a kernel's text part of the way through the compiler."""

import textwrap

import epy
from epy.compiler import pipeline
from epy.compiler.descriptions import Inputs
from epy.compiler.ir.printer import ir_text
from epy.compiler.options import Options
from epy.runtime.encoding import encode


def lowered_for(text, arguments):
    spec = epy.offload(textwrap.dedent(text))._spec
    lowered = spec.code.lowered(dict(zip(spec.signature.parameters, arguments, strict=True)), {})
    values = [*arguments, *(read() for read in lowered.unit.captures.values())]
    image = encode(values, ["a value"] * len(values))
    return lowered, Inputs(image.descriptions, (), image.aliased)


def unit_of(text, *arguments, passes=pipeline.PASSES, **options):
    return pipeline.typed_ir(*lowered_for(text, arguments), Options(**options), passes)


def shown(*functions):
    return ir_text(functions) + "\n"


def written_as(text):
    return textwrap.dedent(text).lstrip("\n")
