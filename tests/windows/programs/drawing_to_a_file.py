"""Wine 8's console counts escape sequences as text, and so garbles every Textual app. Its keys work."""

from textual.drivers.windows_driver import WindowsDriver


class Driver(WindowsDriver):
    def write(self, data):
        with open("drawn", "ab") as file:
            file.write(data.encode())
