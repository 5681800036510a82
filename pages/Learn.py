from mlgoscope.ui import lessons
from mlgoscope.ui.page import open_page

with open_page("Learn", on_link=lessons.follow_link):
    lessons.teach(lessons.chosen_lesson())
