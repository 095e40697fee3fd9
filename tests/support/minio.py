"""A throwaway MinIO on loopback."""

import os
import secrets
import subprocess
import tempfile
import time
from http.client import HTTPConnection

from thresher.archive.bucket import Bucket
from thresher.archive.bucket_address import BucketAddress

from support import servers


class Minio:
    def __init__(self, region=None):
        self.region = region
        self._program = servers.need("minio")
        self._folder = tempfile.TemporaryDirectory(prefix="thresher-minio-")
        self.port = servers.free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.access_key, self.secret_key = "tester", secrets.token_hex(12)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def start(self):
        folder = self._folder.name
        settings = {"MINIO_ROOT_USER": self.access_key, "MINIO_ROOT_PASSWORD": self.secret_key}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": folder}
        settings |= {"MINIO_SITE_REGION": self.region} if self.region else {}
        command = [self._program, "server", f"{folder}/data", "--address", f"127.0.0.1:{self.port}"]
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=os.environ | settings, **quietly)
        for _ in range(600):
            if self._is_ready():
                return
            time.sleep(0.1)
        raise RuntimeError("MinIO did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_bucket(self):
        keys = (self.access_key, self.secret_key)
        bucket = Bucket(
            BucketAddress(f"test-{secrets.token_hex(8)}", "", self.endpoint, None, *keys)
        )
        bucket.create()
        return bucket

    def settings(self, bucket):
        return {
            "THRESHER_S3_ENDPOINT": self.endpoint,
            "THRESHER_S3_BUCKET": bucket.address.bucket,
            "THRESHER_S3_ACCESS_KEY": self.access_key,
            "THRESHER_S3_SECRET_KEY": self.secret_key,
        }

    def _is_ready(self):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()
