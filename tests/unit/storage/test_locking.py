from concurrent.futures import ThreadPoolExecutor

from pyarrow import fs

from garf_spark.storage.locking import LockConfig, lock_directory


def test_lock_has_one_holder_at_a_time(tmp_path):
    counter_path = tmp_path / "counter"
    counter_path.write_text("0")

    def increment_counter(_):
        with lock_directory(
            fs.LocalFileSystem(), str(tmp_path), "lock-", LockConfig(max_backoff_seconds=0.005)
        ):
            counter_path.write_text(str(int(counter_path.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment_counter, range(60)))
    assert counter_path.read_text() == "60"
    assert list(tmp_path.iterdir()) == [counter_path]


def test_lock_of_a_killed_process_is_deleted_when_its_lease_expires(tmp_path):
    stale_lock_path = tmp_path / "lock-stale"
    stale_lock_path.write_bytes(b"token")
    config = LockConfig(lease_seconds=0.01, max_backoff_seconds=0.005)
    with lock_directory(fs.LocalFileSystem(), str(tmp_path), "lock-", config):
        assert not stale_lock_path.exists()
