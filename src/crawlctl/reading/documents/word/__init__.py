"""Word's .docx, which is a zip file of XML parts."""
