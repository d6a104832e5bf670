"""Reading MySQL's SHOW GRANTS, for the table `log` in the database `car_park`."""

import pytest

from pixveil.fields.sql._privileges import has_trigger_privilege


@pytest.mark.parametrize(
    ("grants", "held"),
    [
        (["GRANT USAGE ON *.* TO u", "GRANT `trigger`@`%` TO u"], False),
        (["GRANT SELECT, TRIGGER ON `car\\_park`.* TO u"], True),
        (['GRANT TRIGGER ON "car_park"."log" TO u'], True),
        (["GRANT ALL PRIVILEGES ON `car%`.* TO u"], True),
        (["GRANT ALL PRIVILEGES ON `car`.* TO u"], False),
        (["GRANT TRIGGER ON `car%`.* TO u", "GRANT UPDATE ON `car_park`.* TO u"], False),
        (["GRANT SELECT ON `%`.* TO u", "GRANT TRIGGER ON `car_park`.* TO u"], True),
        (["GRANT TRIGGER ON *.* TO u", "REVOKE TRIGGER ON `car_park`.* FROM u"], False),
        (["GRANT TRIGGER ON *.* TO u", "REVOKE TRIGGER ON `mysql`.* FROM u"], True),
        (["GRANT UPDATE (a, TRIGGER, b) ON `car_park`.`log` TO u"], False),
        (["GRANT ALL PRIVILEGES ON PROCEDURE `car_park`.`log` TO u"], False),
    ],
)
def test_grants(grants, held):
    assert has_trigger_privilege(grants, "car_park", "log") is held
