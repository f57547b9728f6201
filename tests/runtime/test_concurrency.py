"""Threads and forked processes that share models."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import symbols as mx
from support.harness import assert_close
from symbols.compat.offline import no_downloads
from symbols.core.graph import Graph, Node, Output
from symbols.gluon import nn
from symbols.runtime import threads

pytestmark = pytest.mark.slow

THREADS = 8
BATCH_SIZES = (1, 2, 5, 16)
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform has no fork")


@pytest.fixture(autouse=True)
def frequent_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.fixture(autouse=True)
def no_tracer():
    """A forked child could inherit the lock of coverage's tracer. The `no_cover` marker does not work under xdist."""
    tracer, thread_tracer = sys.gettrace(), threading.gettrace()
    sys.settrace(None)
    threading.settrace(None)
    yield
    sys.settrace(tracer)
    threading.settrace(thread_tracer)


def in_threads(work):
    """Start ``work(0)``, ``work(1)``, ... at the same moment, and return the results."""
    barrier = threading.Barrier(THREADS)

    def start(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(start, range(THREADS)))


def in_child(work):
    """Start a forked process, and return a function that waits for its result."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    process = context.Process(target=lambda: results.put(work()), daemon=True)
    process.start()

    def result():
        try:
            return results.get(timeout=120)
        finally:
            process.kill()
            process.join()

    return result


def new_network():
    """The weights are created on the first call. ELU and LayerNorm on axis 1 run in the reference engine."""
    net = nn.HybridSequential()
    net.add(nn.Conv2D(32, 3, padding=1), nn.BatchNorm(), nn.ELU(), nn.Conv2D(32, 3, padding=1), nn.LayerNorm(axis=1))
    net.add(nn.MaxPool2D(), nn.Dense(10))
    net.initialize(mx.init.Xavier())
    return net


def images(seed, batch):
    return mx.nd.array(np.random.default_rng(seed).normal(size=(batch, 3, 16, 16)))


@pytest.mark.parametrize("hybridize", [False, True])
def test_threads_that_make_the_first_call_together_get_the_same_weights(hybridize):
    for _ in range(3):
        net, x = new_network(), images(0, 2)
        net.hybridize(hybridize)
        for result in in_threads(lambda _, net=net, x=x: net(x).asnumpy()):
            assert_close(result, net(x).asnumpy())


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_workers_share_a_block_at_mixed_batch_sizes():
    net = new_network()
    inputs = [images(seed, batch) for seed, batch in enumerate(BATCH_SIZES * 2)]
    expected = [net(x).asnumpy() for x in inputs]
    net.hybridize()

    def count_wrong(first):
        picks = [(first + call) % len(inputs) for call in range(24)]
        return sum(not np.allclose(net(inputs[i]).asnumpy(), expected[i], atol=1e-4) for i in picks)

    with ThreadPoolExecutor(1) as background:
        parent = background.submit(in_threads, count_wrong)
        # The children are forked while the parent's threads are tracing, planning or running.
        children = [in_child(lambda: in_threads(count_wrong)) for _ in range(2)]
        assert [parent.result(), *(child() for child in children)] == [[0] * THREADS] * 3


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_while_another_thread_walks_a_graph():
    started, finish = threading.Event(), threading.Event()

    def slow_inputs():
        started.set()
        finish.wait()
        yield from ()

    with ThreadPoolExecutor(1) as background:
        background.submit(lambda: Graph([Output(Node("slow", inputs=slow_inputs()))]).nodes)
        started.wait()
        child = in_child(lambda: mx.sym.relu(mx.sym.var("data")).list_arguments())
        finish.set()
    assert child() == ["data"]


def scaling_layer():
    symbol = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=64, no_bias=True, name="fc")
    return symbol, {"fc_weight": mx.nd.array(2 * np.eye(64))}


def test_threads_share_an_executor():
    symbol, weights = scaling_layer()
    executor = symbol.bind(mx.cpu(), weights | {"data": mx.nd.zeros((8, 64))})

    def work(number):
        results = [executor.forward(data=mx.nd.full((8, 64), number))[0] for _ in range(50)]
        return np.unique([result.asnumpy() for result in results]).tolist()

    assert in_threads(work) == [[2 * number] for number in range(THREADS)]
    assert executor.outputs[0].shape == (8, 64)


def test_threads_share_a_module():
    symbol, weights = scaling_layer()
    module = mx.mod.Module(symbol, label_names=None)
    module.bind([("data", (1, 64))], for_training=False)
    module.set_params(weights, {})

    def work(number):
        x = mx.nd.full((1 + number % 3, 64), number)
        for _ in range(30):
            module.forward(mx.io.DataBatch([x]))
            assert np.array_equal(module.get_outputs()[0].asnumpy(), 2 * x.asnumpy())

    in_threads(work)
    assert module.get_outputs()[0].shape[1] == 64  # a thread that has not called `forward` sees the latest outputs


def test_threads_share_a_bucketing_module():
    module = mx.mod.BucketingModule(lambda key: (mx.sym.var("data") * key, ["data"], []), default_bucket_key=1)
    module.bind([("data", (1, 4))], for_training=False)
    module.init_params()

    def work(number):
        for _ in range(30):
            module.forward(mx.io.DataBatch([mx.nd.ones((1, 4))], bucket_key=number % 3))
            assert module.get_outputs()[0].asnumpy().tolist() == [[number % 3] * 4]

    in_threads(work)


def test_threads_run_parallel_kernels_at_the_same_time():
    x = mx.nd.array(np.random.default_rng(0).normal(size=(600, 600)))
    exponentials = np.exp(x.asnumpy())
    for result in in_threads(lambda _: mx.nd.softmax(x).asnumpy()):
        assert_close(result, exponentials / exponentials.sum(1, keepdims=True))


def test_threads_never_get_the_same_random_numbers():
    samples = in_threads(lambda _: mx.nd.random.uniform(shape=1000, dtype="float64").asnumpy())
    assert np.unique(samples).size == THREADS * 1000


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_get_their_own_repeatable_random_numbers():
    def sample():
        return mx.nd.random.uniform().asscalar()

    def sample_in_three_processes():
        mx.random.seed(7)
        return [in_child(sample)(), in_child(sample)(), sample()]

    first = sample_in_three_processes()
    assert len(set(first)) == 3 and first == sample_in_three_processes()


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_waits_for_a_first_call_in_another_thread():
    is_held = threading.Event()

    def hold():
        with threads.setup_lock:
            is_held.set()
            time.sleep(0.1)

    def enter():
        with threads.setup_lock:
            return True

    threading.Thread(target=hold).start()
    is_held.wait()
    assert in_child(enter)()


@needs_fork
def test_fork_is_safe_while_other_threads_are_in_multithreaded_blas():
    script = """
import os, signal, threading, time, symbols as mx
ones = mx.nd.ones((400, 400))
def is_right():
    return mx.nd.dot(ones, ones).asnumpy().min() == 400
def multiply():
    while statuses[-1:] != ["done"]:
        assert is_right()
statuses = []
for _ in range(3):
    threading.Thread(target=multiply).start()
for _ in range(8):
    time.sleep(0.02)
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(not is_right())
    statuses.append(os.waitpid(child, 0)[1])
statuses.append("done")
print(*statuses)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["0"] * 8 + ["done"] and "AssertionError" not in done.stderr


def test_the_guard_against_downloads_lets_threads_install_tracers_at_the_same_time():
    def install_tracers(_):
        for _ in range(20_000):
            sys.settrace(None)  # as every new thread does under a debugger
        return sys.gettrace()

    with no_downloads():
        assert in_threads(install_tracers) == [None] * THREADS


def test_workers_go_to_sleep_after_a_forward_pass_and_wake_for_other_work():
    net = new_network()
    net.hybridize()
    net(images(0, 16))
    both_threads = threading.Barrier(2, timeout=60)
    threads.for_each(lambda _: both_threads.wait(), range(2), threads=2)
    net(images(0, 16))

    def functions_of_workers():
        workers = [thread for thread in threading.enumerate() if thread.name == "symbols-worker"]
        return {sys._current_frames()[worker.ident].f_code.co_name for worker in workers}

    deadline = time.monotonic() + 60
    while functions_of_workers() != {"_serve"}:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.for_each(lambda number: 1 / (number - 5), range(20), threads=3)


def test_kernels_use_no_threading_layer_of_numba_and_outlive_the_main_thread():
    script = """
import threading, numba, symbols as mx
def serve():
    threading.main_thread().join()
    x = mx.nd.ones((600, 600))
    print(mx.nd.softmax(x).sum().asscalar().round(), mx.sym.relu(mx.sym.var("x")).bind(mx.cpu(), [x]).forward()[0].size)
    print(numba.np.ufunc.parallel._is_initialized)
threading.Thread(target=serve).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["600.0", "360000", "False"], done.stderr
