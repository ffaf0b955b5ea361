"""After `warm_up`, nothing in the library waits for the compiler."""

import subprocess
import sys

# In a process of its own, since the other tests have already compiled everything.
PROGRAM = """
import sys
from numba.extending import is_jitted
from postprior_model import *
from postprior_model.counts import *
from postprior_model.warm_up import warm_up
from postprior_model.tokens import Tokenizer

def compiled():
    modules = [m for name, m in sys.modules.items() if name.startswith("postprior_model")]
    kernels = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}

warm_up()
warm = compiled()
assert len(warm) > 10
messages = [b"", b"Subject: hi\\n\\ncash", b"Content-Type: text/html\\n\\n<b>hi</b>", "", "é a"]
messages.append(b"Subject: long\\r\\n\\r\\n" + b"word " * 100_000)
for options, variants in [
    ({}, [{"model": "bernoulli"}, {"weighting": "tfidf"}, {"min_df": 2}, {"stop_words": ["hi"]}]),
    ({"term_counts": True}, [{"model": "complement", "stop_words": ["a"]}, {"combine": "sum"}]),
    ({"tokenizer": "words-1", "ngram_max": 3}, [{"alpha": 1, "calibration": "isotonic"}]),
]:
    classifier = Classifier(options=TokenizerOptions(**options))
    for i, message in enumerate(messages + [f"word {i}" for i in range(200)]):
        classifier.learn(message, "spam" if i % 2 else "ham")
    classifier.forget("")
    for settings in [{}, *variants]:
        classifier.settings = Settings(**settings)
        for message in messages:
            classifier.score(message, explain=True)
        classifier.estimate_prior(messages)
tokens = unpack_tokens(pack_tokens(Tokenizer().tokenize(read_text("one two"))))
delta = Delta.unpack(Delta.of([(tokens, "spam", 1)]).pack())
Counts.of([Delta.unpack(Counts.of([delta.within(range(99))]).shard(i).pack()) for i in (0, 256)])
assert compiled() == warm, f"compiled late: {compiled() - warm}"
"""


def test_warm_up_compiles_every_kernel_that_use_reaches():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_settings_import_without_the_compiler():
    program = "import sys; from postprior_model import Settings; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
