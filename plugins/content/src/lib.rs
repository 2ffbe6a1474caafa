//! `builtin:content`: emits the main content of any page, PDF or DOCX, as one record or in chunks.
