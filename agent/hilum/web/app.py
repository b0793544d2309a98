"""The page and the API as one application."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from hilum import about
from hilum.node.audit import Sightings
from hilum.node.reviews import ConflictError
from hilum.node.service import Node
from hilum.web.accounts import AccountError
from hilum.web.guard import Guard
from hilum.web.routes import administration, clinical, dicomweb, people, results, sessions, studies, uploads

STATIC = Path(__file__).with_name("static")


def build_app(node: Node) -> FastAPI:
    app = FastAPI(
        title=about.NAME,
        version=about.VERSION,
        description=f"{about.NOTICE} Send `Authorization: Bearer` with a token from `hilum token add`.",
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
    )
    app.state.node = node
    app.state.sightings = Sightings(node.ledger)
    app.state.passwords = sessions.Passwords(node)
    app.state.results = results.Results(node)
    app.state.batches = uploads.Batches(node.door)
    app.add_middleware(Guard, node=node)
    for routes in (studies, results, clinical, administration, uploads, dicomweb, sessions, people):
        app.include_router(routes.router, prefix="/api")
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.exception_handler(RequestValidationError)
    def refuse(_: Request, error: RequestValidationError) -> Response:
        faults = [{"loc": each["loc"], "msg": each["msg"]} for each in error.errors()[:20]]
        return JSONResponse({"detail": faults}, 422)

    @app.exception_handler(AccountError)
    @app.exception_handler(ConflictError)
    def explain(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, ConflictError) else 422)

    return app
