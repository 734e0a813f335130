import ast
import inspect
import io
import textwrap
import tokenize
import warnings

import pytest
from transformers.models.llama import modeling_llama
from transformers.models.whisper import modeling_whisper

from fxdraw.analysis.disclosure.statements import Code, statement_in, without_remarks


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("y = f(x)  # it's a secret", "y = f(x)"),
        ("y = f(x, '#1', \"a # b\")  # secret", "y = f(x, '#1', \"a # b\")"),
        (r"y = f('\'#', r'\d')  # secret", r"y = f('\'#', r'\d')"),
        ("y = f(  # secret", "y = f("),
        ("é, 'ü'),  # secret", "é, 'ü'),"),
        ("ü = 'sëcret'; y = é(x); n = 3", "y = é(x)"),
        ("if x.sum() > 0:  # secret", "if x.sum() > 0:"),
        ("elif x.sum() > 0:  # secret", "elif x.sum() > 0:"),
        ("if x.any(): key = 'secret'", "if x.any():"),
        ("for t in x[1:]: y = y + t", "for t in x[1:]: y = y + t"),
        ("def f(x, key='secret'): return x.sin()", "return x.sin()"),
        ("y = x /a/b + load('/home/me/w.pt')", "y = x /a/b + load('w.pt')"),
        ("key = 'a;secret'; y = f(x,", "y = f(x,"),
        ("", ""),
    ],
)
def test_a_line_by_itself(line, kept):
    assert statement_in(line) == kept


@pytest.mark.parametrize(
    "line",
    [
        "draw(lambda x, y: f(x, 1)[0], key='secret')",
        "draw('secret', lambda x, y: f(x, 1)[0], key='secret',",
        "'secret', lambda x, y: f(x, 1)[0])  # secret",
    ],
)
def test_a_lambda_goes_without_the_call_around_it(line):
    assert statement_in(line, is_lambda=True) == "lambda x, y: f(x, 1)[0]"


@pytest.mark.parametrize("module", [modeling_llama, modeling_whisper])
def test_each_statement_of_a_real_file_comes_out_as_python_reads_it(module):
    text = inspect.getsource(module)
    code, lines = Code(text), text.split("\n")
    wanted = (ast.Assign, ast.AugAssign, ast.Return, ast.Raise)
    statements = [node for node in ast.walk(ast.parse(text)) if isinstance(node, wanted)]
    assert len(statements) > 100
    for node in statements:
        spans = code.spans_at(node.lineno - 1, lines[node.lineno - 1], is_lambda=False)
        first, excerpt = code.excerpt(spans)
        (again,) = ast.parse(f"if 1:\n{excerpt}" if node.col_offset else excerpt).body
        assert ast.dump(again.body[0] if node.col_offset else again).replace(" ", "") == ast.dump(
            node
        ).replace(" ", "")
        tokens = tokenize.generate_tokens(io.StringIO(excerpt).readline)
        assert first == node.lineno - 1
        assert all(token.type != tokenize.COMMENT for token in tokens)


def test_parsing_warns_of_nothing():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert statement_in(r"key = 'secret'; y = f('\d')") == r"y = f('\d')"


def test_a_kernel_in_python_loses_its_remarks_and_one_in_cpp_keeps_its_directives():
    triton = '''\
    @triton.jit
    def add(x):
        """A secret."""
        # Another.

        tl.store(x, "#")  # A third.'''
    assert without_remarks(textwrap.dedent(triton)) == (
        '@triton.jit\ndef add(x):\n\n    tl.store(x, "#")'
    )
    cpp = '#include <a.h>\nextern "C" void kernel() {\n#pragma omp parallel\n}'
    assert without_remarks(cpp) == cpp
