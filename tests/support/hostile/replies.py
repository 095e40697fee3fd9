"""Replies that break HTTP, or never end."""

import time

from support.site import Reply, product, raw

OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
WRONG = product("WRONG").encode()  # a valid row, in a response that must give none


def typed(body, content_type, **headers):
    return Reply(body, headers={"Content-Type": content_type, **headers})


def coded(body, coding, status=200):
    return Reply(body, status, {"Content-Encoding": coding})


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def headed(headers, body=WRONG, status=OK):
    end = b"\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(body)
    return raw(status, headers, end, body)


def endless(head, piece, pause=0):
    """Until the client hangs up, which raises."""

    def answer(request):
        request.socket.sendall(head)
        while True:
            request.socket.sendall(piece)
            time.sleep(pause)

    return answer


def dripping(head, piece=b"x"):
    return endless(head, piece, pause=0.05)


def silence(request):
    request.socket.recv(1)


def number_of(request):
    return int(request.path.partition("?n=")[2] or 0)


def counting(reply):
    return lambda request: reply(number_of(request))
