import subprocess
import sys

SCRIPT = """
import sys
import pixveil
assert not {"pixveil.ciphers", "pixveil.fields", "numpy", "av"} & set(sys.modules)
pixveil.ciphers.BlockCipher, pixveil.fields.FieldCipher, pixveil.errors.BadKey
assert "sqlalchemy" not in sys.modules
pixveil.fields.sql.encrypt_table
import pixveil.api, pixveil.cli
assert "onnxruntime" not in sys.modules
assert {"ciphers", "fields"} <= set(dir(pixveil))
assert not hasattr(pixveil, "nothing") and not hasattr(pixveil.fields, "nothing")
"""


def test_documented_submodules_load_on_first_use():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
