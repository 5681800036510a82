from mlgoscope.ui import lessons
from mlgoscope.ui.page import open_page

with open_page("Learn"):
    lessons.teach(lessons.chosen_lesson())
