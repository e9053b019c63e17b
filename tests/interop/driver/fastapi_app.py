"""A small FastAPI application, whose OpenAPI 3.1 document the `fastapi` check imports."""

from datetime import date
from typing import Annotated, Literal

from fastapi import FastAPI, Form, HTTPException, Query, Response, UploadFile
from pydantic import BaseModel, Field

app = FastAPI(title="Tickets")


class NewTicket(BaseModel):
    title: str = Field(min_length=1)
    assignee: str | None = None
    due_date: date | None = None
    priority: Literal["low", "high"] = "low"
    labels: list[str] = []


class TicketPatch(BaseModel):
    assignee: str | None = None
    due_date: date | None = None
    priority: Literal["low", "high"] = "low"


class Comment(BaseModel):
    text: str
    is_internal: bool = False
    mentions: list[str] = []


class Attachment(BaseModel):
    filename: str | None
    content_type: str | None
    caption: str | None


class Ticket(NewTicket):
    id: int
    comments: list[Comment] = []
    attachment: Attachment | None = None


tickets: dict[int, Ticket] = {}
attachment_contents: dict[int, bytes] = {}


@app.post("/tickets", status_code=201)
def create_ticket(fields: NewTicket) -> Ticket:
    ticket = Ticket(id=len(tickets) + 1, **fields.model_dump())
    tickets[ticket.id] = ticket
    return ticket


@app.get("/tickets")
def list_tickets(label: Annotated[list[str] | None, Query()] = None, assignee: str | None = None) -> list[Ticket]:
    """Lists the tickets that have every given label."""
    labelled = (ticket for ticket in tickets.values() if set(label or []) <= set(ticket.labels))
    return [ticket for ticket in labelled if assignee in (None, ticket.assignee)]


@app.get("/tickets/{ticket_id}")
def get_ticket(ticket_id: int) -> Ticket:
    if ticket_id not in tickets:
        raise HTTPException(404, f"no ticket has the id {ticket_id}")
    return tickets[ticket_id]


@app.patch("/tickets/{ticket_id}")
def update_ticket(ticket_id: int, patch: TicketPatch) -> Ticket:
    """Changes the fields that are present. Null clears a field."""
    tickets[ticket_id] = get_ticket(ticket_id).model_copy(update=patch.model_dump(exclude_unset=True))
    return tickets[ticket_id]


@app.post("/tickets/{ticket_id}/comments", status_code=204)
def add_comment(ticket_id: int, comment: Annotated[Comment, Form()]) -> None:
    get_ticket(ticket_id).comments.append(comment)


@app.put("/tickets/{ticket_id}/attachment", status_code=204)
def upload_attachment(ticket_id: int, file: UploadFile, caption: Annotated[str | None, Form()] = None) -> None:
    get_ticket(ticket_id).attachment = Attachment(filename=file.filename, content_type=file.content_type, caption=caption)
    attachment_contents[ticket_id] = file.file.read()


@app.get("/tickets/{ticket_id}/attachment")
def download_attachment(ticket_id: int) -> Response:
    return Response(attachment_contents[ticket_id], media_type="application/octet-stream")
