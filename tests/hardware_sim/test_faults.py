from turnrig.api.rig_file import simulated_rig


def test_port_stays_unplugged_until_the_last_of_its_faults_ends():
    faults = [{"kind": "serial_unplug", "lasts_s": 1}, {"kind": "serial_unplug", "device": "turntable", "lasts_s": 3}]
    bench, plugged = simulated_rig({"sim": {"faults": faults}})[1], []
    for _ in range(2):
        bench.clock.sleep(2)
        plugged.append(bench.lines["turntable"].plugged)
    assert plugged == [False, True]
