import errno
import os
from types import SimpleNamespace

import pytest

from rig.drivers import serial_port
from rig.drivers.serial_port import PySerialPort, list_ports
from rig.seams import Listed


@pytest.fixture
def terminal():
    ours, theirs = os.openpty()
    with os.fdopen(ours, "r+b", buffering=0) as far_end, os.fdopen(theirs, "rb"):
        port = PySerialPort(os.ttyname(theirs), 4_000_000)
        yield SimpleNamespace(far_end=far_end, path=os.ttyname(theirs), port=port)
        port.close()


def errno_of(call, *arguments):
    with pytest.raises(OSError) as caught:
        call(*arguments)
    return caught.value.errno


def test_every_byte_value_passes_both_ways(terminal):
    assert terminal.port.read(0) == terminal.port.read(0.01) == b""
    terminal.port.write(bytes(range(256)))
    assert terminal.far_end.read(999) == bytes(range(256))
    terminal.far_end.write(bytes(range(256)))
    assert terminal.port.read(5) == bytes(range(256))


def test_port_is_busy_until_it_is_closed(terminal):
    assert errno_of(PySerialPort, terminal.path, 9600) == errno.EBUSY
    terminal.port.close()
    PySerialPort(terminal.path, 9600).close()


def test_missing_port_and_plain_file_have_their_errno(tmp_path):
    assert errno_of(PySerialPort, str(tmp_path / "ttyUSB0"), 9600) == errno.ENOENT
    (tmp_path / "notes").touch()
    assert errno_of(PySerialPort, str(tmp_path / "notes"), 9600) == errno.ENOTTY


def test_forbidden_port_has_its_errno(mocker, tmp_path):
    # Mocked because root, as in CI, may open anything.
    mocker.patch("serial.serialposix.os.open", side_effect=PermissionError(errno.EACCES, "Permission denied"))
    assert errno_of(PySerialPort, str(tmp_path / "ttyUSB0"), 9600) == errno.EACCES


def test_vanished_device_fails_with_eio(terminal):
    terminal.far_end.close()
    assert errno_of(terminal.port.read, 0) == errno_of(terminal.port.write, b"?") == errno.EIO


def test_write_that_nobody_takes_times_out(terminal, monkeypatch):
    terminal.port.close()
    monkeypatch.setattr(serial_port, "_WRITE_LIMIT_S", 0.05)
    port = PySerialPort(terminal.path, 4_000_000)
    assert errno_of(port.write, bytes(1_000_000)) == errno.ETIMEDOUT
    port.close()


def test_ports_are_listed_by_id_only_if_they_have_a_serial_number(tmp_path, monkeypatch):
    links = {"by-id/Uno_857": "ACM0", "by-path/usb-1": "ACM0", "by-id/CH340": "USB0", "by-path/usb-2": "USB0"}
    for link, device in links.items():
        (tmp_path / link).parent.mkdir(exist_ok=True)
        (tmp_path / link).symlink_to(f"../tty{device}")
    found = [
        SimpleNamespace(device=str(tmp_path / name), description=name, vid=vid, pid=pid, serial_number=number)
        for name, vid, pid, number in [
            ("ttyUSB0", 0x1A86, 0x7523, None),
            ("ttyACM0", 0x2341, 0x43, "857"),
            ("ttyS0", None, None, None),
        ]
    ]
    monkeypatch.setattr(serial_port, "_LINKS", tmp_path)
    monkeypatch.setattr(serial_port, "comports", lambda: found)
    assert list_ports() == [
        Listed(str(tmp_path / "by-id/Uno_857"), "ttyACM0", "2341:0043", "857"),
        Listed(str(tmp_path / "by-path/usb-2"), "ttyUSB0", "1a86:7523", None),
        Listed(str(tmp_path / "ttyS0"), "ttyS0", None, None),
    ]
