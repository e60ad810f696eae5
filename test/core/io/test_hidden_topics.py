"""A bag's hidden topics are ignored, unless the user names one."""

import pytest

from evsnn_core import open_recording
from evsnn_core.errors import RecordingError
from evsnn_core.io.writers.bag import write_bag


def write_topics(path, view, event_topics, image_topics=()):
    with write_bag(path) as bag:
        for topic in event_topics:
            bag.events(topic, view.packet)
        for topic in image_topics:
            bag.image(topic, view.packet.header_ns, "camera", view.image)
    return path


def test_hidden_topics_are_not_candidates(tmp_path, views):
    topics = "/cam/events", "/cam/events/_buf_cpu", "/cam/events/_buf/a1f0", "/_debug/left/events"
    recording = open_recording(write_topics(tmp_path / "a.bag", views[0], topics, ["/cam/_image"]))
    assert (recording.topic, recording.frame_count) == ("/cam/events", 0)


def test_a_named_hidden_topic_is_read_with_its_siblings(tmp_path, views):
    path = write_topics(tmp_path / "a.bag", views[0], ["/_cam/events"], ["/_cam/image_raw"])
    with pytest.raises(RecordingError, match=r"/_cam/events.*only if --topic names it"):
        open_recording(path)
    recording = open_recording(path, topic="/_cam/events")
    assert (recording.topic, recording.frame_count) == ("/_cam/events", 1)
