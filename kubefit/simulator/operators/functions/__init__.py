"""The functions that descriptions name in `derive`, for what paths cannot say: arithmetic, and second objects."""

from kubefit.simulator.operators.functions import databases, jvm, kubevirt, monitoring, serving, trainer
from kubefit.simulator.operators.functions.lookup import Function

FUNCTIONS: dict[str, Function] = {
    "cloudNativePG": databases.cloud_native_pg,
    "flink": jvm.flink,
    "inferenceService": serving.inference_service,
    "jobSet": trainer.job_set,
    "kafka": databases.kafka,
    "kafkaNodePool": databases.kafka_node_pool,
    "prometheus": monitoring.prometheus,
    "prometheusAgent": monitoring.prometheus_agent,
    "rollout": serving.argo_rollout,
    "spark": jvm.spark,
    "trainJob": trainer.train_job,
    "virtualMachine": kubevirt.virtual_machine,
}
