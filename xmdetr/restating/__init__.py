"""Writing a question in English, having learnt from dictionaries and English questions."""
