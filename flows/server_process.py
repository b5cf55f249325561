"""The process that is our own Prefect server. It takes a listening socket and its lifetime."""

import os
import socket
import sys
import threading


def exit_with_parent() -> None:
    """Our input closes when the job ends, even when it is killed."""
    sys.stdin.read()
    os._exit(0)


def serve(descriptor: int, lasting: bool) -> None:
    threading.Thread(target=exit_with_parent, daemon=True).start()

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not lasting, final=True)
    config = uvicorn.Config(app, log_level="error", lifespan="on")
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    serve(int(sys.argv[1]), lasting=sys.argv[2] == "lasting")
