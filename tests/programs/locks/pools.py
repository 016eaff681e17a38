"""Python's thread and process pools, and the locks around them."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

lock = threading.Lock()


def square(number):
    with lock:
        return number * number


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as threads:
        print(sum(threads.map(square, range(2000))))
    for method in ("fork", "spawn"):
        with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as processes:
            print(sum(processes.map(square, range(200))))
