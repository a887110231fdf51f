"""A web app on a real socket, in a thread of the test's own process."""

import threading
from contextlib import contextmanager

import httpx
import uvicorn

from isharah.web.hosting import listen


@contextmanager
def hosted(app):
    listener, address = listen("127.0.0.1", 0)
    # By default both ends drop an idle connection after five seconds, so a request could be sent just as it closes.
    config = uvicorn.Config(app, log_level="error", timeout_keep_alive=3600, timeout_graceful_shutdown=1)
    running = uvicorn.Server(config)
    (thread := threading.Thread(target=running.run, args=([listener],))).start()
    try:
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            yield client
    finally:
        running.should_exit = True
        thread.join()
