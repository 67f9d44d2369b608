# pROC on the simulated table, with tied scores.
source("common.R")
curves <- lapply(list(round(d$clock), round(d$straight)), function(score) pROC::roc(d$ill, score, direction = "<", quiet = TRUE))
interval <- pROC::ci.auc(curves[[1]])
store(data.frame(conf_low = interval[1], estimate = interval[2], conf_high = interval[3], paired_p = pROC::roc.test(curves[[1]], curves[[2]])$p.value), "roc")
