"""Things to say that try a gateway."""

AWKWARD_TEXT = (
    # Characters of two, three and four bytes, and one that Unicode normalisation would change.
    "é 汉字，テスト 🙂👩‍💻 e\u0301 "
    # Line separators other than \n, escapes, and enough blanks to fill a whole delta.
    f'\u2028\u2029\u0085\x0b \t"quoted" \\n ${{x}} <b>\r\n{" " * 32}'
    # What escaping for HTML, a C string or a template would change, and what is half a character in UTF-16.
    "&amp; </script> \x00\x1b[0m\x7f %s {{x}} $1 $& \\u0041 \U00020000 \ufeff\ufffd "
    # What ends a stream, and then space that must not be trimmed.
    '\n\ndata: [DONE]\n\nevent: response.completed\ndata: {"type":"response.completed"} \n'
)
PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
