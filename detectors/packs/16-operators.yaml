# Operators that write a line or two of their own: Soperator, Hive and RabbitMQ's.

rules:
  - id: soperator/failed
    about: The reconcile of a SlurmCluster fails.
    message: Failed to reconcile SlurmCluster
    event: failed
    examples:
      match: ['{"level":"error","msg":"Failed to reconcile SlurmCluster","controller":"widget","namespace":"apps","name":"left","error":"Secret \"key\" not found"}']
      ignore: ['Failed to reconcile SlurmCluster']

  - id: hive/started
    about: A MachinePool's reconcile begins.
    message: reconciling machine pool
    fields: {object: machinePool}
    event: started
    controller: machinepool-controller
    final: true
    examples:
      match: ['time="2026-01-05T10:00:00Z" level=info msg="reconciling machine pool" controller=machinepool machinePool=default/workers']
      ignore: ['time="2026-01-05T10:00:00Z" level=info msg="reconciling machine pool for cluster deployment" controller=machinepool machinePool=default/workers']

  - id: hive/timer
    about: It asks for a timer. Its closing line is of no use, since failures write it too.
    message: requeueing with interval
    has: [machinePool]
    fields: {object: machinePool, delay: RequeueAfter}
    event: timer
    controller: machinepool-controller
    final: true
    examples:
      match: ['time="2026-01-05T10:00:00Z" level=info msg="requeueing with interval" RequeueAfter=20m0.5s controller=machinepool machinePool=default/workers']
      ignore: ['time="2026-01-05T10:00:00Z" level=info msg="reconcile complete" controller=machinepool machinePool=default/workers']

  - id: rabbitmq/started
    about: A RabbitmqCluster's reconcile begins.
    message: Start reconciling
    event: started
    final: true
    examples:
      match: ['{"level":"info","msg":"Start reconciling","logger":"controller.rabbitmqcluster","namespace":"queue","name":"main"}']
      ignore: ['{"level":"info","msg":"Start reconciling"}']

  - id: rabbitmq/finished
    about: It ends well.
    message: Finished reconciling
    event: done
    final: true
    examples:
      match: ['{"level":"info","msg":"Finished reconciling","logger":"controller.rabbitmqcluster","namespace":"queue","name":"main"}']
      ignore: ['{"level":"info","msg":"Finished reconciling"}']
