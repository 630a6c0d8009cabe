"""A record of the user's code, by which a later run can tell what was edited."""

from dropscout.search.prepare.code.files import is_users
from dropscout.search.prepare.code.program import record_program
from dropscout.search.prepare.code.record import Code, edited_lines, record_code

__all__ = ["Code", "edited_lines", "is_users", "record_code", "record_program"]
