FROM scratch
COPY greeting inputs/note/note.txt /
ENV LANG=C
