"""A Prefect server on loopback that ends when its standard input closes, which it does however its parent dies."""

import os
import sys
import threading
import time
from typing import Any


def main(port: int, scheduling: bool) -> None:
    running: list[Any] = []

    def follow_parent() -> None:
        sys.stdin.buffer.read()
        if running and running[0].started:
            running[0].should_exit = True
            time.sleep(4)
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not scheduling, final=True)
    running.append(
        uvicorn.Server(uvicorn.Config(app, "127.0.0.1", port, log_level="warning", timeout_graceful_shutdown=1))
    )
    running[0].run()
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "scheduling")
