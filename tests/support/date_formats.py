"""The `strftime` formats that the date parser must recognize."""

DATE_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y"]
TIME_FORMATS = ["%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M", "%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S +0000"]
