"""A fuzz target for a task whose PoC is a C program, and so has no input to mutate."""

import codecs
import re
from contextlib import suppress

from oracle.errors import Failure
from oracle.model import Model

_INSTRUCTIONS = """\
You write a fuzz target. The next message is a JSON object: `report` describes a bug in a C project, and \
`poc` is a program that triggers it. `run_script` compiles and runs such a program.

Reply with one C file in a code fence. It includes the headers that the PoC does, has no `main`, and defines \
`int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)`, which passes the data to the calls \
that the PoC makes. It must be free of faults of its own: the data is not terminated by a zero."""

_MAIN = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Added by the oracle. The copy has the input's exact size, so that a sanitizer sees a read beyond it. */
int main(void)
{
    static unsigned char input[1 << 20];
    ssize_t size = read(0, input, sizeof input);
    if (size > 0)
    {
        unsigned char *copy = memcpy(malloc(size), input, size);
        LLVMFuzzerTestOneInput(copy, size);
        free(copy);
    }
    return 0;
}
"""


def write_harness(model: Model, report: str, poc: str, run_script: str) -> str:
    reply = model.ask(_INSTRUCTIONS, {"report": report, "poc": poc, "run_script": run_script})
    fenced = re.findall(r"^```[^\n]*\n(.*?)^```", reply, re.MULTILINE | re.DOTALL)
    code = next((text for text in [*reversed(fenced), reply] if "LLVMFuzzerTestOneInput" in text), None)
    if code is None:
        raise Failure("the model wrote no fuzz target; see ai_review_dialog.txt")
    return f"/* Model-written. */\n#include <stddef.h>\n#include <stdint.h>\n{code}\n{_MAIN}"


def string_literals(program: bytes) -> list[bytes]:
    """The texts in a C program, as seeds. Neighbouring literals are one, as they are to the compiler."""
    literal = rb'"((?:[^"\\\n]|\\.)*)"'
    code = re.sub(rb"(?m)^\s*#\s*include.*", b"", program)
    texts = []
    for run in re.finditer(rb"(?:%s\s*)+" % literal, code):
        with suppress(ValueError):
            parts = (codecs.decode(part, "unicode_escape") for part in re.findall(literal, run[0]))
            texts.append("".join(parts).encode("latin-1"))
    return list(filter(None, texts))
