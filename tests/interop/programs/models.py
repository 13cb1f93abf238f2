"""Real architectures, forward and backward."""

import tensorflow as tf

from benchmarks import models
from tests.interop.programs.common import Step, collector, normal, replica, v1
from tests.interop.programs.training import dense, minimize

PROGRAMS = {}
program = collector(PROGRAMS)


def _imported(build):
    def train():
        model = build()
        tf.import_graph_def(model.graph.as_graph_def(), name="")
        step = Step(model.fetches, model.feeds)
        return [Step(model.initializer, model.initial_values), step, step, list(model.variables)]

    return train


PROGRAMS |= {
    build.__name__: _imported(build) for build in (models.cnn, models.lstm, models.transformer)
}


@program
def wide_and_deep():
    columns = tf.feature_column
    with replica():
        city, job = (v1.placeholder(tf.string, (None, None)) for _ in range(2))
        age, labels = (v1.placeholder(tf.float32, (None, 1)) for _ in range(2))
        features = {"city": city, "job": job, "age": age}
        cities = columns.categorical_column_with_vocabulary_list(
            "city", ["Oslo", "Lima"], num_oov_buckets=2
        )
        jobs = columns.categorical_column_with_hash_bucket("job", 13)
        ages = columns.bucketized_column(columns.numeric_column("age"), [-0.5, 0.5])
        wide = [cities, ages, columns.crossed_column([ages, "job"], 17)]
        deep = [columns.embedding_column(jobs, 3), columns.indicator_column(cities), ages]
        hidden = tf.nn.relu(dense(v1.feature_column.input_layer(features, deep), 4, "hidden"))
        logits = v1.feature_column.linear_model(features, wide) + dense(hidden, 1, "deep")
        loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))
        train = minimize(v1.train.AdagradOptimizer(0.1), loss)
    feeds = {
        city: [["Oslo"], ["Pune"], ["Lima"]],
        job: [["cook", "poet"], ["", ""], ["pilot", ""]],
        age: normal(3, 1),
        labels: [[1], [0], [1]],
    }
    return [Step(fetch, feeds) for fetch in (loss, train, train, loss)]


@program
def inference_that_a_stock_master_fuses():
    with replica():
        x = v1.placeholder(tf.float32, (2, 5, 5, 3))
        filters, bias = v1.get_variable("filters", (2, 2, 3, 3)), v1.get_variable("bias", (3,))

        def convolve(images):
            return tf.nn.conv2d(images, filters, 1, "SAME")

        y = tf.nn.leaky_relu(tf.nn.bias_add(convolve(x), bias), 0.3)
        y = tf.nn.relu(tf.nn.bias_add(convolve(y), bias) + x)
        y, *_ = v1.nn.fused_batch_norm(convolve(y), bias, bias, bias, bias**2, is_training=False)
        y = tf.nn.bias_add(
            tf.nn.depthwise_conv2d(tf.nn.elu(y), filters, [1] * 4, "VALID"), [1.0] * 9
        )
        y = tf.tanh(dense(tf.reshape(tf.nn.relu6(y), (2, -1)), 4, "first"))
        y = tf.nn.gelu(dense(y, 4, "second"))
        y = tf.nn.gelu(dense(y, 4, "third"), approximate=True)
        y = tf.sin(dense(y, 4, "fourth"))
        y = _layer_norm(y * tf.sigmoid(y))
        return [Step(tf.cos(tf.exp(tf.sin(y))), {x: normal(2, 5, 5, 3)})]


def _layer_norm(x):
    """In the form that TensorFlow recognises."""
    scale, offset = (v1.get_variable(name, x.shape[-1:]) for name in ("scale", "offset"))
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-3)
