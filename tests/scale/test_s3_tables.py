"""Folders of tables on a real S3-compatible server."""

import pandas as pd
import pytest

from dagan.tasks.inbox.arrival import is_whole
from dagan.tasks.runtime.files import InputFile, require_inbox, stamped_batches
from dagan_core.scoring.errors import InputError
from dagan_core.tables import check_writable, read_table

pytestmark = pytest.mark.slow

ROWS = pd.DataFrame({"n": [1, 2, 3], "site": ["a", "a", "b c"]})


def test_a_mistyped_bucket_is_refused_and_an_absent_folder_is_not(s3):
    for use in (require_inbox, check_writable):
        use("s3://dagan/absent/a.csv")
        with pytest.raises(InputError, match='no bucket "dagna"'):
            use("s3://dagna/absent/a.csv")


def test_partitioned_and_delta_tables_are_one_batch_each(s3, environment):
    deltalake = pytest.importorskip("deltalake")
    environment.setenv("AWS_ALLOW_HTTP", "true")
    ROWS.to_parquet("dagan/north/hive", partition_cols=["site"], filesystem=s3, index=False)
    deltalake.write_deltalake("s3://dagan/north/delta", ROWS, partition_by=["site"])
    batches = stamped_batches("s3://dagan/north")
    assert list(batches) == ["s3://dagan/north/delta", "s3://dagan/north/hive"]
    for batch, stamp in batches.items():
        assert (InputFile.at(batch).stamps, is_whole(batch, quiet_seconds=0)) == ((stamp,), True)
        pd.testing.assert_frame_equal(read_table(batch).sort_values("n", ignore_index=True), ROWS)
